#include "train/learner.h"

#include "plan/excerpts.h"

#include <c10/util/ScopeExit.h>

#include <cmath>

namespace headroom {

Learner::Learner(const Job& job, Compute compute, bool optimizerOnHost, BlobCache* blobs, const Monitor& monitor)
    : job_(job), mostSamples_(headroom::mostSamples(job.experiment.data, job.model.spec)),
      model_(job.model, compute, job.experiment.train.seed, monitor),
      optimizer_(model_.parameters, job.experiment.train, optimizerOnHost) {
    if (blobs != nullptr) {
        cache_.emplace(model_, job.model.cacheablePrefix().value(), *blobs, mostSamples_);
    }
}

Learner::Outcome Learner::step(std::int64_t number, const std::vector<ClipIds>& microBatches, const MemoryPlan& plan,
                               LossScale& lossScale, AudioLoader& loader, const StepHooks& hooks) {
    const auto release = c10::make_scope_exit([this] { optimizer_.releaseGradients(); });
    const TrainSettings& settings = job_.experiment.train;
    const double scale = scalesLoss() ? lossScale.scale : 1;
    const double rateFactor = schedule_ ? schedule_(number) : scheduleFactor(settings, number, job_.length.steps);
    const RandomKey key = stepKey(settings.seed, number);
    if (!plan.kernels.padded) {
        optimizer_.holdGradients();
    }
    const StepOutput output = accumulateGradients(
        model_, job_, {key, microBatches, plan, mostSamples_, scale, cache(), number}, loader, hooks);
    forgetIdleGradients(number);

    StepEvent event{.step = number,
                    .loss = output.loss,
                    .accuracy = output.scores.accuracy,
                    .learningRate = settings.learningRate * rateFactor,
                    .gradientNorm = output.notFinite.empty() ? optimizer_.gradientNorm() / scale : notANumber,
                    .lossScale = scale,
                    .clips = output.scores.clips,
                    .microBatches = std::ssize(microBatches),
                    .others = output.scores.others};
    event.skipped = !std::isfinite(event.gradientNorm);
    Outcome outcome{event, output.notFinite, output.scores.collapsed};
    if (!event.skipped) {
        // One division inside the fused kernel both unscales and clips.
        const double excess = settings.clipNorm > 0 ? (event.gradientNorm + 1e-6) / settings.clipNorm : 1;
        update(rateFactor, scale * std::max(excess, 1.0));
    }
    if (scalesLoss() && output.notFinite.empty()) {
        lossScale.update(event.skipped);
    }
    return outcome;
}

void Learner::forgetIdleGradients(std::int64_t number) {
    const TrainSettings& settings = job_.experiment.train;
    const Affine& finalNorm = job_.model.encoder.norm; // It may belong to the top layer's block, and is never dropped.
    for (const TensorId id : model_.parameters.trainedIds()) {
        const Block block = model_.parameters.specOf(id).block;
        const bool dropped = isLayer(block) && id != finalNorm.weight && id != finalNorm.bias &&
                             dropsLayer(job_.model.spec, stepKey(settings.seed, number), block - positionalBlock);
        if (dropped || (block != headBlock && number < settings.unfreezeAt)) {
            model_.parameters[id].mutable_grad().reset();
        }
    }
}

void Learner::update(double rateFactor, double gradientDivisor) {
    try {
        optimizer_.step(rateFactor, gradientDivisor);
    } catch (const std::exception& error) {
        if (optimizer_.isIntact()) {
            throw;
        }
        // Whatever the cause, this step must be neither repeated nor saved.
        throw Error(ErrorKind::DeviceFailure,
                    c10::str("An update failed partway, so the steps since the last checkpoint "
                             "are lost. Resume the run from there. ",
                             error.what()));
    }
}

} // namespace headroom
