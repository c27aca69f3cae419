#pragma once

// What the trainer says when something goes wrong.

#include "memory/planner/planner.h"
#include "runs/events.h"

namespace headroom {

/// What is being worked on.
struct InFlight {
    Phase phase = Phase::Load;
    ClipIds clips;
    std::vector<double> seconds; ///< Of each as the model gets it. Empty until they are read.
};

/// The request, where it was not for a tensor.
constexpr std::string_view hostRefusal = "The system refused RAM.";

/// `request` is the allocator's own words.
Incident describeFailure(std::int64_t step, const InFlight& inFlight, const std::string& request,
                         const std::vector<Clip>& clips);
/// "Out of memory in the backward pass of step 3, in Layer 2, on 4 clips (the longest is a.wav, 9.1 s). Tried to
/// allocate ..."
std::string describeOom(const Incident& failure);
/// Why a run ends when its smallest plan has failed with `roomBytes` left for tensors.
std::string explainOom(const Incident& failure, const PlanOption& option, const DeviceChoice& device,
                       std::int64_t roomBytes);

/// Why a step made no update. `clips` are those whose loss was not finite, if any.
std::string explainSkippedStep(const StepEvent& step, const ClipIds& clips, const Job& job);

} // namespace headroom
