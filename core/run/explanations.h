#pragma once

// What the trainer says when something goes wrong.

#include "plan/job.h"
#include "run/events.h"

namespace headroom {

/// What was going on when memory ran out.
struct MemoryShortage {
    std::string during;  ///< "in step 3", "while loading the model"
    std::string request; ///< The allocator's own words.
    ClipIds clips;       ///< Those in flight.
};

std::string explainShortage(const MemoryShortage& shortage, const Job& job, const DeviceChoice& device);

/// Why a step made no update. `clips` are those whose loss was not finite, if any.
std::string explainSkippedStep(const StepEvent& step, const ClipIds& clips, const Job& job);

} // namespace headroom
