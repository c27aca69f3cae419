// Clips through a model that does not train.

#include "base/bytes.h"
#include "batches/crops.h"
#include "engine/guarded.h"
#include "engine/train/evaluation_loop.h"
#include "memory/planner/inference_plans.h"
#include "ops/torch/weight_loading.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <numeric>
#include <utility>

namespace headroom {
namespace {

/// Loads the model and lets `read` pass every clip through it.
void infer(const InferenceJob& job, const MemoryPlan& first, const Monitor& monitor, Progress& progress,
           const std::function<void(const EvaluationLoop&)>& read) {
    guarded([&] {
        const auto meter = makeMeter(job.device);
        const ModelPlan frozen = whollyFrozen(job.model);
        std::optional<Model> model;
        const auto place = [&](const MemoryPlan& plan) {
            if (model) {
                model->place(plan);
            }
        };
        OomRecovery recovery(inferencePlans(frozen, job.device, job.strategy, first), job.device, *meter, job.clips,
                             [&](const Event&) { meter->sample(); }, {place});
        recovery.attempt([&](const MemoryPlan& plan, InFlight& inFlight) {
            inFlight.phase = Phase::Load;
            model.emplace(frozen, activate(job.device), 0, monitor, plan);
        });
        ClipIds all(job.clips.size());
        std::iota(all.begin(), all.end(), 0);
        monitor.report(progress);
        const auto afterWork = [&] {
            meter->enforceBudget(meter->sample().peakBytes);
            monitor.report(progress);
        };
        read({.model = model.value(),
              .clips = job.clips,
              .ids = all,
              .recovery = recovery,
              .mostSamples = job.mostSamples,
              .afterWork = afterWork,
              .hooks = {[&](Block) { monitor.check(); }},
              .beforeStreamed = [&](InFlight&, const BatchLengths&, Block) { monitor.check(); },
              .wholeSamples = job.wholeSamples,
              .monitor = monitor});
    });
}

/// As Transformers gives them: the top layer's has the encoder's last norm.
std::vector<at::Tensor> tapsOf(Encoded encoded) {
    const ModelPlan& model = encoded.network.plan();
    encoded.flow.state = at::Tensor();
    if (model.selection.topTap() == model.spec.layers) {
        encoded.flow.taps.back() = encoded.network.finalNorm(encoded.flow.taps.back());
    }
    return std::move(encoded.flow.taps);
}

} // namespace

namespace engine {

void predict(const InferenceJob& job, const HeadsSink& sink, const Monitor& monitor) {
    Progress progress{"Predicting", 0, std::ssize(job.clips)};
    const std::int64_t sliceFrames = job.device.isCpu() ? 256 : 2048; // A GPU pays for each launch.
    infer(job, {.microBatchFrames = job.device.microBatchFrames, .sliceFrames = sliceFrames}, monitor, progress,
          [&](const EvaluationLoop& loop) {
              readOutputs(loop, [&](std::size_t clip, const ClipOutputs& outputs) {
                  sink(clip, outputs);
                  ++progress.done;
              });
          });
}

void poolTaps(const InferenceJob& job, const std::vector<PooledView>& views, const OutputSink& sink,
              const Monitor& monitor) {
    const auto meansOf = [&](const Encoded& encoded) {
        const Network<TensorOps>& network = encoded.network;
        const std::set<int>& all = job.model.selection.taps;
        const auto tapOf = [&](int tap) { return encoded.flow.taps[std::distance(all.begin(), all.find(tap))]; };
        std::vector<at::Tensor> pooled;
        for (const PooledView& view : views) {
            at::Tensor frames = network.finalNorm(tapOf(*view.taps.rbegin()));
            for (const int tap : view.taps) {
                frames = tap == *view.taps.rbegin() ? frames : frames.add(tapOf(tap));
            }
            pooled.push_back(network.ops().pool(frames.div(std::ssize(view.taps)), view.pooling));
        }
        return at::cat(pooled, 1).cpu().unbind();
    };
    Progress progress{"Reading the layers for the probe", 0, std::ssize(job.clips)};
    infer(job, {.microBatchFrames = job.device.microBatchFrames, .sliceFrames = 2048}, monitor, progress,
          [&](const EvaluationLoop& loop) {
              readJoined(loop, ClipJoin(std::vector{Joining::Mean}), meansOf,
                         [&](std::size_t clip, const ClipOutputs& means) {
                             sink(clip, means.front());
                             ++progress.done;
                         });
          });
}

std::vector<float> readWeight(const ModelPlan& model, TensorId id) {
    return guarded([&] {
        const at::Tensor weight = at::empty(model.tensors[id].shape);
        loadWeight(weight, model, id, 0);
        return std::vector(valuesOf(weight).begin(), valuesOf(weight).end());
    });
}

void writeFeatures(const InferenceJob& job, const fs::path& file, const Monitor& monitor) {
    const ModelSpec& spec = job.model.spec;
    std::vector<std::pair<std::string, Shape>> shapes;
    std::vector<std::string> names;
    for (std::size_t clip = 0; clip < job.clips.size(); ++clip) {
        names.push_back(job.clips[clip].name());
        for (const int tap : job.model.selection.taps) {
            shapes.emplace_back(c10::str(clip, "/", tap), Shape{framesInWindows(job.clips[clip], spec), spec.hidden});
        }
    }
    AtomicFile output(file);
    output.write(safetensorsHeader(shapes, names));
    Progress progress{"Extracting features", 0, std::ssize(job.clips)};
    std::vector<std::vector<at::Tensor>> byTap(job.model.selection.taps.size()); // The windows of a clip so far.
    const auto write = [&](const std::vector<Window>& windows, const std::vector<at::Tensor>& taps) {
        const Window& window = windows.front();
        const Clip& clip = job.clips[window.clip];
        const std::vector<std::int64_t> frames = framesByWindow(clip, spec);
        const std::size_t place = byTap.front().size();
        if (window.endsClip != (place + 1 == frames.size()) ||
            window.frames != std::max(frames[place], spec.framing().paddedFrames)) {
            throw Error(ErrorKind::BadInput, clip.name() + ": changed while it was read. Try again.");
        }
        for (std::size_t tap = 0; tap < taps.size(); ++tap) {
            byTap[tap].push_back(taps[tap].narrow(0, 0, frames[place]).cpu());
        }
        if (!window.endsClip) {
            return;
        }
        for (std::vector<at::Tensor>& parts : byTap) {
            for (const at::Tensor& part : std::exchange(parts, {})) {
                output.write(asBytes(valuesOf(part.contiguous())));
            }
        }
        ++progress.done;
    };
    // A top layer can magnify rounding a thousand times. One clip at a time through LibTorch's own convolutions
    // rounds as Transformers does.
    infer(job, {.microBatchFrames = 1, .kernels = {.stockConvs = true}}, monitor, progress,
          [&](const EvaluationLoop& loop) { readWindows(loop, tapsOf, write); });
    output.commit();
}

} // namespace engine

} // namespace headroom
