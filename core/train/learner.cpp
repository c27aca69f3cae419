#include "train/learner.h"

#include <c10/util/ScopeExit.h>

#include <cmath>

namespace headroom {

Learner::Learner(const Job& job, Compute compute, const Monitor& monitor)
    : job_(job), scalesLoss_(compute.type == at::kHalf), model_(job.model, compute, job.experiment.train.seed, monitor),
      task_(makeTask(job)), optimizer_(model_.parameters, job.experiment.train) {}

Learner::Outcome Learner::step(std::int64_t number, const std::vector<ClipIds>& microBatches, LossScale& lossScale,
                               AudioLoader& loader, const PhaseHook& onPhase) {
    const auto release = c10::make_scope_exit([this] { optimizer_.releaseGradients(); });
    const TrainSettings& settings = job_.experiment.train;
    const double scale = scalesLoss_ ? lossScale.scale : 1;
    const double rateFactor = scheduleFactor(settings, number, job_.totalSteps);
    const StepOutput output =
        accumulateGradients(model_, *task_, {number, microBatches, scale}, settings.seed, loader, onPhase);

    StepEvent event{.step = number,
                    .loss = output.loss,
                    .accuracy = output.scores.accuracy,
                    .learningRate = settings.learningRate * rateFactor,
                    .gradientNorm = output.notFinite.empty() ? optimizer_.gradientNorm() / scale : notANumber,
                    .lossScale = scale,
                    .clips = output.scores.clips,
                    .microBatches = std::ssize(microBatches)};
    event.skipped = !std::isfinite(event.gradientNorm);
    if (!event.skipped) {
        // One division inside the fused kernel both unscales and clips.
        const double excess = settings.clipNorm > 0 ? (event.gradientNorm + 1e-6) / settings.clipNorm : 1;
        optimizer_.step(rateFactor, scale * std::max(excess, 1.0));
    }
    if (scalesLoss_ && output.notFinite.empty()) {
        lossScale.update(event.skipped);
    }
    return {event, output.notFinite};
}

std::unique_ptr<Scorer> Learner::evaluate(const ClipIds& clips, std::int64_t microBatchFrames,
                                          const std::function<void(const ClipIds&)>& onBatch) const {
    auto scorer = task_->makeScorer(true);
    encodeClips(model_, job_.dataset.clips, clips, microBatchFrames, [&](const ClipIds& batch, Encoded encoded) {
        scorer->add(batch, task_->outputs(model_, std::move(encoded)));
        onBatch(batch);
    });
    return scorer;
}

} // namespace headroom
