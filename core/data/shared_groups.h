#pragma once

#include "data/dataset.h"

#include <set>

namespace headroom {

/// The value of data.group_within that makes each source a corpus.
inline constexpr std::string_view eachSource = "data.source";

/// The groups whose id is in more than one corpus.
class SharedGroups {
public:
    /// `scope` is as in data.group_within. Only the clips `among` are looked at.
    SharedGroups(const Dataset& dataset, const std::string& scope, const ClipIds& among);

    [[nodiscard]] const std::set<std::string>& names() const { return names_; }
    [[nodiscard]] std::string_view corpusOf(const Clip& clip) const;

private:
    std::map<const Sheet*, Roles::Column> columns_;
    std::set<std::string> names_;
};

/// Puts its corpus before each such group, as in "emodb/03".
void partSharedGroups(Dataset& dataset, const std::string& scope);

} // namespace headroom
