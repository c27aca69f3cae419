#pragma once

#include "base/units.h"
#include "batches/augmenter.h"
#include "data/split.h"
#include "models/memory_plan.h"
#include "models/selection.h"

namespace headroom {

/// Which clips each optimizer step takes: a function of the seed and the step alone.
class StepOrder {
public:
    StepOrder(ClipIds clips, std::int64_t batch, std::int64_t seed)
        : clips_(std::move(clips)), batch_(batch), seed_(seed) {}

    [[nodiscard]] std::int64_t stepsPerEpoch() const { return divideUp(std::ssize(clips_), batch_); }
    /// Steps and epochs count from 1, and step 0 is the start.
    [[nodiscard]] std::int64_t epochOf(std::int64_t step) const { return divideUp(step, stepsPerEpoch()); }
    /// The last step of an epoch takes the clips that are left.
    ClipIds clipsOf(std::int64_t step);

private:
    ClipIds clips_;
    std::int64_t batch_;
    std::int64_t seed_;
    ClipIds shuffled_;
    std::int64_t shuffledEpoch_ = 0;
};

struct RunLength {
    std::int64_t steps = 0;
    std::int64_t epochs = 0; ///< Including one that is only begun.
};

RunLength runLengthOf(const TrainSettings& settings, std::size_t trainClips);

/// The key from which every random draw of a step is derived.
inline RandomKey stepKey(std::int64_t seed, std::int64_t step) {
    return RandomKey(seed).with("step").with(step);
}

inline RandomKey clipKey(RandomKey step, std::size_t clip) {
    return step.with("clip").with(clip);
}

/// Cuts a step's clips, in order, into the plan's micro-batches. No clip counts as longer than `mostSamples`.
std::vector<ClipIds> microBatches(const ClipIds& ids, const std::vector<Clip>& clips, const ModelSpec& spec,
                                  const MemoryPlan& plan, std::int64_t mostSamples = noLimit,
                                  const Augmenter& augmenter = {}, RandomKey step = RandomKey(0));

/// The rate of a step as a share of the top rate. Steps count from 1.
double scheduleFactor(const TrainSettings& settings, std::int64_t step, std::int64_t totalSteps);
/// The top rate of each block that is loaded. Refuses a layer that the model lacks.
std::map<Block, double> learningRates(const TrainSettings& settings, const ModelSpec& spec, const Selection& selection);

} // namespace headroom
