#pragma once

#include "base/json.h"

#include <vector>

namespace headroom {

struct Dataset;
struct Split;

/// Why a score may be higher than new data would give. It goes wherever the score is shown.
struct Caveat {
    std::string kind;
    std::string message;
    std::string split; ///< The only one that it concerns. Empty: all.
    bool operator==(const Caveat&) const = default;
};
using Caveats = std::vector<Caveat>;

/// Of the split as it is, whoever made it.
Caveats caveatsOf(const Dataset& dataset, const Split& split);
/// Those that concern this split's scores.
Caveats concerning(Caveats caveats, std::string_view split);
/// Adds those of kinds that are not yet there.
void addNewKinds(Caveats& caveats, const Caveats& more);

/// For a score of `all` clips, of which some have labels from data.relabel.
Caveat relabelledCaveat(std::size_t relabelled, std::size_t all, const std::string& split = {});
Caveat noSpeakersCaveat();
Caveat copiesUncheckedCaveat();
Caveat splitUncheckedCaveat();
Caveat choseCheckpointCaveat();

/// "Caveat: ..." for each, with `separator` after it.
std::string describeCaveats(const Caveats& caveats, std::string_view separator = "\n");
Json toJson(const Caveats& caveats);
Caveats caveatsFromJson(const Json& json);

} // namespace headroom
