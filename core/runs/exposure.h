#pragma once

// Which audio a model has already been trained on, and what that means for its scores.

#include "data/caveats.h"
#include "data/leaks.h"
#include "runs/run_folder.h"
#include "tasks/job.h"

#include <map>

namespace headroom {

/// The clips of the run that a model's source names, and of the runs that it started from. Empty for another source.
class Exposure {
public:
    Exposure(const std::string& source, const Monitor& monitor);

    /// Those of `ids` that are training clips, copies of them, or overlap them.
    [[nodiscard]] ClipIds trainedAmong(const Dataset& dataset, ClipIds ids) const;
    /// Of a score of these clips.
    [[nodiscard]] Caveats caveatsFor(const Dataset& dataset, const ClipIds& ids) const;

private:
    [[nodiscard]] bool hasHeard(const Clip& clip) const;

    Coverage trained_;
    Coverage validated_;
    std::map<std::string, std::map<std::string, std::string>, std::less<>>
        speakers_; ///< A file of each, by bare id and group.
    bool isWhole_ = true;
};

/// Those of its split, and of what its model was trained on before.
Caveats caveatsOf(const Job& job, const Monitor& monitor = {});

} // namespace headroom
