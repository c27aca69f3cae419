#pragma once

// The caveats of a run's scores, from its folder.

#include "data/caveats.h"
#include "runs/run_folder.h"

namespace headroom {

/// Of the scores on one split, by a run's record and its settings.
Caveats storedCaveats(const Json& record, const Experiment& experiment, std::string_view split);
Caveats storedCaveats(const RunFolder& run, std::string_view split);
/// Of a run's test score if it has one, and else of its validation score.
Caveats headlineCaveats(const RunFolder& run, const RunSummary& summary);

} // namespace headroom
