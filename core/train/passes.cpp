#include "train/passes.h"

#include "plan/excerpts.h"

#include <cmath>

namespace headroom {

PassMethod methodFor(const MemoryPlan& plan, std::span<const Waveform> clips, const ModelPlan& model, bool training) {
    std::int64_t frames = 0;
    for (const Waveform& clip : clips) {
        frames += model.spec.framesFor(std::ssize(clip));
    }
    return plan.methodFor(frames, training && model.selection.trains(cnnBlock));
}

StepOutput accumulateGradients(const Model& model, const Task& task, const StepInput& input, AudioLoader& loader,
                               const StepHooks& hooks) {
    ClipIds all;
    for (const ClipIds& clips : input.microBatches) {
        all.insert(all.end(), clips.begin(), clips.end());
    }
    const double normaliser = task.normaliser(all);
    const auto scorer = task.makeScorer(false);
    const auto endPhase = [&](double clipsDone) {
        if (hooks.afterPhase) {
            hooks.afterPhase(clipsDone / static_cast<double>(all.size()));
        }
    };
    StepOutput result;
    double done = 0;
    for (const ClipIds& clips : input.microBatches) {
        Draws draws{input.key};
        std::vector<Waveform> audio;
        for (const std::size_t clip : clips) {
            draws.clips.push_back(input.key.with("clip").with(clip));
            audio.push_back(cropped(loader.next(), input.mostSamples, draws.clips.back().with("crop")));
        }
        if (hooks.beforePass) {
            hooks.beforePass(audio);
        }
        const PassSettings settings{methodFor(input.plan, audio, model.plan, true), draws, hooks.blocks};
        const at::Tensor outputs = task.outputs(encode(model, audio, settings, input.cache));
        const at::Tensor loss = task.summedLoss(clips, outputs).div(normaliser);
        const at::Tensor onHost = outputs.detach().cpu();
        for (std::int64_t row = 0; const std::size_t clip : clips) {
            scorer->add(clip, valuesOf(onHost[row++]));
        }
        result.loss += loss.item<double>();
        endPhase(done + static_cast<double>(clips.size()) / 3);
        if (!std::isfinite(result.loss) && result.notFinite.empty()) {
            result.notFinite = clips;
        }
        // LayerDrop may have skipped the only blocks that train.
        if (result.notFinite.empty() && loss.requires_grad()) {
            loss.mul(input.lossScale).backward();
        }
        done += static_cast<double>(clips.size());
        endPhase(done);
    }
    result.scores = scorer->totals();
    return result;
}

} // namespace headroom
