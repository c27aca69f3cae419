#pragma once

// What the trainer says when something goes wrong.

#include "forecast/planner.h"
#include "run/events.h"

namespace headroom {

/// What is being worked on.
struct InFlight {
    std::string phase;
    ClipIds clips;
};

/// `request` is the allocator's own words.
RecoveryEvent describeFailure(std::int64_t step, const InFlight& inFlight, const std::string& request,
                              const std::vector<Clip>& clips);
/// "Out of memory in the backward pass of step 3, on 4 clips (the longest is a.wav, 9.1 s). Tried to allocate ..."
std::string describeShortage(const RecoveryEvent& failure);
/// Why a run ends when `rung`, its last, has failed with `roomBytes` left for tensors.
std::string explainShortage(const RecoveryEvent& failure, const Rung& rung, const DeviceChoice& device,
                            std::int64_t roomBytes);

/// Why a step made no update. `clips` are those whose loss was not finite, if any.
std::string explainSkippedStep(const StepEvent& step, const ClipIds& clips, const Job& job);

} // namespace headroom
