#pragma once

// The settings that would mend a run, for each way in which it can go wrong.

#include "base/json.h"
#include "experiment/experiment.h"
#include "runs/events.h"

namespace headroom {

struct RunFix {
    std::string cause;
    std::string action;
    /// Keys, with values that differ from the run's. Empty if no setting helps.
    std::vector<std::pair<std::string, Json>> settings;
};

/// What a fix depends on, beside the curves.
struct RunSetup {
    const Experiment& experiment;
    const StartEvent& start;
    bool startsFromProbe = false;
};

RunFix fixForDiverging(const RunSetup& run);
RunFix fixForNotLearning(const RunSetup& run);
RunFix fixForOverfitting(const RunSetup& run);
/// `guessesOneClass` of a first head whose classes differ much in size.
RunFix fixForNearChance(const RunSetup& run, bool guessesOneClass);
RunFix fixForLostGround(const RunSetup& run);
RunFix fixForIdleTuning(const RunSetup& run);

} // namespace headroom
