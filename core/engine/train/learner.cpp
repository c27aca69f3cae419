#include "engine/train/learner.h"

#include "batches/crops.h"
#include "engine/train/torch_errors.h"

#include <c10/util/ScopeExit.h>

#include <cmath>

namespace headroom {

Learner::Learner(const Job& job, Compute compute, const MemoryPlan& placement, BlobCache* blobs, const Monitor& monitor)
    : job_(job), mostSamples_(headroom::mostSamples(job.experiment.data, job.model.spec)),
      model_(job.model, std::move(compute), job.experiment.train.seed, monitor, placement),
      optimizer_(model_, job.experiment.train, placement) {
    if (blobs != nullptr) {
        cache_.emplace(model_, job.model.cacheablePrefix().value(), *blobs, mostSamples_);
    }
}

void Learner::place(const MemoryPlan& placement) {
    if (job_.model.role.shards(placement)) {
        optimizer_.shard();
    }
    // What leaves the device goes before what comes to it.
    if (placement.optimizerOnHost) {
        optimizer_.place(placement);
    }
    model_.place(placement);
    optimizer_.place(placement);
}

Learner::Outcome Learner::step(std::int64_t number, const std::vector<ClipIds>& microBatches, const MemoryPlan& plan,
                               LossScale& lossScale, AudioLoader& loader, const StepHooks& hooks) {
    const auto release = c10::make_scope_exit([this] { optimizer_.releaseGradients(); });
    const double scale = scaleOf(lossScale);
    StepShare share = accumulate({.key = stepKey(job_.experiment.train.seed, number),
                                  .microBatches = microBatches,
                                  .plan = plan,
                                  .lossScale = scale,
                                  .number = number},
                                 loader, hooks);
    ClipIds clips;
    for (const ClipIds& own : microBatches) {
        clips.insert(clips.end(), own.begin(), own.end());
    }
    const double norm = share.gradientNorm;
    const StepOutput output = sumUpStep(job_, clips, std::move(share));
    Outcome outcome = judge(number, output, norm, scale);
    outcome.event.microBatches = std::ssize(microBatches);
    if (!outcome.event.skipped) {
        update(outcome.rateFactor, outcome.gradientDivisor);
    }
    adapt(lossScale, outcome);
    return outcome;
}

StepShare Learner::accumulate(StepInput input, AudioLoader& loader, StepHooks hooks) {
    input.mostSamples = mostSamples_;
    input.cache = cache();
    hooks.beforeStep = [&, before = hooks.beforeStep] {
        if (before) {
            before();
        }
        if (!input.plan.kernels.padded) {
            model_.parameters.holdGradients();
        }
    };
    // The norm is the last thing that the device works out, so waiting for it is the step's only wait.
    double norm = 0;
    hooks.afterPasses = [&, after = hooks.afterPasses] {
        if (after) {
            after();
        }
        forgetIdleGradients(input.number);
        norm = optimizer_.gradientNorm();
    };
    StepShare share = accumulateGradients(model_, job_, input, loader, hooks);
    share.gradientNorm = norm;
    return share;
}

Learner::Outcome Learner::judge(std::int64_t number, const StepOutput& output, double norm, double scale) const {
    const TrainSettings& settings = job_.experiment.train;
    const double rateFactor = schedule_ ? schedule_(number) : scheduleFactor(settings, number, job_.length.steps);
    StepEvent event{.step = number,
                    .loss = output.loss,
                    .learningRate = settings.rate() * rateFactor,
                    .gradientNorm = output.notFinite.empty() ? norm / scale : notANumber,
                    .lossScale = scale,
                    .clips = output.clips,
                    .metrics = output.scores.metrics};
    event.metrics["loss"] = event.loss; // The scorer's has no class weights or smoothing.
    for (const HeadScores& head : output.scores.heads) {
        event.heads.push_back({head.name, head.scores.metrics});
    }
    event.skipped = !std::isfinite(event.gradientNorm);
    // One division inside the fused kernel both unscales and clips.
    const double excess = settings.clipNorm > 0 ? (event.gradientNorm + 1e-6) / settings.clipNorm : 1;
    return {event, output.notFinite, output.scores.collapsed, rateFactor, scale * std::max(excess, 1.0)};
}

void Learner::adapt(LossScale& lossScale, const Outcome& outcome) const {
    if (scalesLoss() && outcome.notFinite.empty()) {
        lossScale.update(outcome.event.skipped);
    }
}

void Learner::forgetIdleGradients(std::int64_t number) {
    const TrainSettings& settings = job_.experiment.train;
    const Affine& finalNorm =
        job_.model.encoder.finalNorm; // It may belong to the top layer's block, and is never dropped.
    for (const TensorId id : model_.parameters.trainedIds()) {
        const Block block = model_.parameters.specOf(id).block;
        const bool dropped =
            id != finalNorm.weight && id != finalNorm.bias && job_.model.drops(block, stepKey(settings.seed, number));
        if (dropped || (block != headBlock && number < settings.unfreezeAt)) {
            model_.parameters.atHome(id).mutable_grad().reset();
        }
    }
}

void Learner::update(double rateFactor, double gradientDivisor) {
    try {
        optimizer_.step(rateFactor, gradientDivisor);
    } catch (...) {
        if (optimizer_.isIntact()) {
            throw;
        }
        // Whatever the cause, this step must be neither repeated nor saved.
        throw Error(ErrorKind::DeviceFailure,
                    "An update failed partway, so the steps since the last checkpoint are lost. " +
                        currentEngineFailure().message);
    }
}

} // namespace headroom
