#pragma once

#include "hardware/device_choice.h"
#include "models/model_spec.h"

namespace headroom {

/// What the length of clips costs in memory, by the forecast's arithmetic.
struct LengthCost {
    std::int64_t frames = 0;
    std::int64_t activationBytes = 0; ///< Of one such clip, without gradient checkpointing.
    OffDevice offDevice;              ///< Beside the smallest budget, for a batch of such clips.
    std::int64_t smallestBudget = 0;  ///< Of a run whose longest clip it is.
    std::int64_t plainBatchBytes = 0; ///< A plain script's peak on a batch that is padded to it.
};

/// All that a cost depends on, without the names of what may be a million excluded clips.
inline Experiment withoutData(const Experiment& experiment) {
    return {.model = experiment.model,
            .task = experiment.task,
            .train = experiment.train,
            .device = experiment.device,
            .memory = experiment.memory,
            .augment = experiment.augment};
}

/// `spec` is baseModelSpec() while the experiment names no model. A length below the front end's window counts as one
/// frame.
LengthCost costOfLength(double seconds, const Experiment& experiment, const ModelSpec& spec);

/// "Its 312 frames add 410 MiB to a pass, ..."
std::string describeClipCost(const LengthCost& cost, const Experiment& experiment);
/// What a limit saves.
std::string describeSaving(const LengthCost& whole, const LengthCost& limited, const Experiment& experiment);

} // namespace headroom
