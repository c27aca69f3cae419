#pragma once

// What a model has already heard, and what that means for its scores.

#include "data/caveats.h"
#include "data/leaks.h"
#include "plan/job.h"
#include "run/run_folder.h"

#include <set>

namespace headroom {

/// The clips of the run that a model's source names, and of the runs that it went on from. Empty for another source.
class Exposure {
public:
    Exposure(const std::string& source, const Monitor& monitor);

    /// Those of `ids` that are training clips, copies of them, or overlap them.
    [[nodiscard]] ClipIds trainedAmong(const Dataset& dataset, ClipIds ids) const;
    /// Of a score of these clips.
    [[nodiscard]] Caveats caveatsFor(const Dataset& dataset, const ClipIds& ids) const;

private:
    Coverage trained_;
    Coverage validated_;
    std::set<std::string> speakers_;
    bool isWhole_ = true;
};

/// Those of its split, and of what its model heard before.
Caveats caveatsOf(const Job& job, const Monitor& monitor = {});
/// Those of a run's scores on one split, from its record and its settings.
Caveats storedCaveats(const Json& record, const Experiment& experiment, std::string_view split);
Caveats storedCaveats(const RunFolder& run, std::string_view split);
/// Of a run's test score if it has one, and else of its validation score.
Caveats headlineCaveats(const RunFolder& run, const RunSummary& summary);

} // namespace headroom
