#include "train/passes.h"

#include <ATen/core/grad_mode.h>

#include <cmath>

namespace headroom {
namespace {

std::vector<Waveform> takeClips(AudioLoader& loader, std::size_t count) {
    std::vector<Waveform> clips(count);
    std::ranges::generate(clips, [&] { return loader.next(); });
    return clips;
}

Draws drawsFor(std::int64_t seed, std::int64_t step, const ClipIds& clips) {
    Draws draws{RandomKey(seed).with("step").with(step)};
    for (const std::size_t clip : clips) {
        draws.clips.push_back(draws.step.with("clip").with(clip));
    }
    return draws;
}

} // namespace

StepOutput accumulateGradients(const Model& model, const Task& task, const StepInput& input, std::int64_t seed,
                               AudioLoader& loader, const PhaseHook& onPhase) {
    ClipIds all;
    for (const ClipIds& clips : input.microBatches) {
        all.insert(all.end(), clips.begin(), clips.end());
    }
    const double normaliser = task.normaliser(all);
    const auto scorer = task.makeScorer(false);
    StepOutput result;
    double done = 0;
    for (const ClipIds& clips : input.microBatches) {
        const double share = static_cast<double>(clips.size()) / static_cast<double>(all.size());
        const at::Tensor outputs = task.outputs(
            model, model.encoder.forward(takeClips(loader, clips.size()), drawsFor(seed, input.step, clips)));
        const at::Tensor loss = task.summedLoss(clips, outputs).div(normaliser);
        scorer->add(clips, outputs);
        result.loss += loss.item<double>();
        onPhase("forward", done + share / 3);
        if (!std::isfinite(result.loss) && result.notFinite.empty()) {
            result.notFinite = clips;
        }
        // LayerDrop may have skipped the only blocks that train.
        if (result.notFinite.empty() && loss.requires_grad()) {
            loss.mul(input.lossScale).backward();
        }
        done += share;
        onPhase("backward", done);
    }
    result.scores = scorer->totals();
    return result;
}

void encodeClips(const Model& model, const std::vector<Clip>& clips, const ClipIds& ids, std::int64_t microBatchFrames,
                 const std::function<void(const ClipIds&, Encoded)>& consume) {
    const at::NoGradGuard noGradients;
    AudioLoader loader(
        [&, next = ids.begin()]() mutable {
            return next == ids.end() ? std::nullopt : std::optional(clips[*next++].path);
        },
        model.plan.spec.audioFormat());
    for (const ClipIds& batch : microBatches(ids, clips, model.plan.spec, microBatchFrames)) {
        consume(batch, model.encoder.forward(takeClips(loader, batch.size()), std::nullopt));
    }
}

} // namespace headroom
