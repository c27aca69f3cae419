#include "memory/planner/length_cost.h"

#include "base/format.h"
#include "base/units.h"
#include "memory/planner/forecast_wording.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

std::string modelNote(const Experiment& experiment) {
    return experiment.model.source.empty() ? " (for wav2vec2 base, as no model is chosen)" : "";
}

} // namespace

LengthCost costOfLength(double seconds, const Experiment& experiment, const ModelSpec& spec) {
    const ModelPlan model = planModel(experiment, spec, likelyLabels(experiment.task, spec, 0, 0));
    const PeakModel peaks(model, expectedDevice(experiment), std::nullopt);
    const std::int64_t samples = std::min(
        std::max<std::int64_t>(std::llround(seconds * spec.sampleRate), spec.samplesFor(model.spec.leastFrames)),
        spec.mostSamples());
    LengthCost cost{model.spec.framesFor(samples)};
    // What a second such clip adds, which leaves out the copies of weights that any pass keeps.
    for (const auto& block : peaks.ofPass({{samples, samples}}, MemoryPlan()).keptBytes) {
        cost.activationBytes += block.second;
    }
    for (const auto& block : peaks.ofPass({{samples}}, MemoryPlan()).keptBytes) {
        cost.activationBytes -= block.second;
    }
    const PlanOption lowest = lowestPlan(peaks, samples, samples);
    cost.smallestBudget = withMargin(lowest.peakBytes);
    cost.offDevice = peaks.offDevice(lowest.plan, experiment.train.batch * cost.frames, 0);
    const MemoryPlan plain = plainPlan(experiment.train.batch);
    const PassShape batch{std::vector<std::int64_t>(static_cast<std::size_t>(experiment.train.batch), samples)};
    cost.plainBatchBytes = std::max(peaks.ofPass(batch, plain).bytes(), peaks.ofUpdate(plain).bytes());
    return cost;
}

std::string describeClipCost(const LengthCost& cost, const Experiment& experiment) {
    return fmt::format("Its {} frames add {} to a pass, and need a budget of {}{}, {}.", cost.frames,
                       formatBytes(cost.activationBytes), formatBytes(cost.smallestBudget), modelNote(experiment),
                       describeOffDevice(cost.offDevice));
}

std::string describeSaving(const LengthCost& whole, const LengthCost& limited, const Experiment& experiment) {
    const auto change = [&](std::int64_t LengthCost::*bytes) {
        const std::string before = formatBytes(whole.*bytes);
        const std::string after = formatBytes(limited.*bytes);
        return before == after ? "stays at " + before
                               : fmt::format("falls from {} to {}, which saves {}", before, after,
                                             formatBytes(whole.*bytes - limited.*bytes));
    };
    return fmt::format(
        "If the longest clip trains, the minimum budget {}. A plain script's batch of {}, padded to it, {}{}.",
        change(&LengthCost::smallestBudget), experiment.train.batch, change(&LengthCost::plainBatchBytes),
        modelNote(experiment));
}

} // namespace headroom
