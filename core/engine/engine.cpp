#include "engine/engine.h"

#include "engine/device/cuda.h"
#include "engine/device/libraries.h"
#include "engine/distributed/coordinator.h"
#include "engine/measuring.h"
#include "engine/ridge.h"
#include "engine/train/evaluation_loop.h"
#include "engine/train/torch_errors.h"
#include "engine/train/trainer.h"
#include "ops/torch/fast_path_checks.h"
#include "setup/torch_search.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <torch/headeronly/version.h>

#include <dlfcn.h>

#include <numeric>

namespace headroom {
namespace {

/// oneDNN compiles a kernel for each shape of a bf16 matmul, and clips seldom repeat a shape. Its usual caches of 1,024
/// would fill over half a GiB in each run. They are set before main() because no other thread may be reading the
/// environment.
[[maybe_unused]] const bool keepsFewKernels =
    ::setenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64", 0) == 0 && ::setenv("LRU_CACHE_CAPACITY", "64", 0) == 0;

/// Once CUDA has failed, each of LibTorch's destructors warns of it. The job's failure says it once.
struct NoCudaWarnings final : c10::WarningHandler {
    void process(const c10::Warning& warning) override {
        if (!warning.msg().starts_with("CUDA warning: ")) {
            WarningHandler::process(warning);
        }
    }
};

/// Lets only the core's own errors out.
template <typename Work>
auto guarded(Work work) {
    engine::load();
    forgetCudaDevice();
    NoCudaWarnings filter;
    const c10::WarningUtils::WarningHandlerGuard filtered(&filter);
    try {
        return work();
    } catch (...) {
        const Failure failure = currentEngineFailure();
        throw Error(failure.kind, failure.message);
    }
}

/// Loads the model and lets `read` pass every clip through it. Where the first plan does not fit, clips go one at a
/// time with the front end in slices.
void infer(const InferenceJob& job, const MemoryPlan& first, const Monitor& monitor, Progress& progress,
           const std::function<void(const EvaluationLoop&)>& read) {
    guarded([&] {
        const auto meter = makeMeter(job.device);
        const Model model(job.model, activate(job.device), 0, monitor);
        const PlanOption lowest{{.microBatchFrames = 1, .sliceFrames = 32}};
        OomRecovery recovery(
            job.strategy == Strategy::Smallest
                ? std::vector<PlanOption>{lowest}
                : std::vector<PlanOption>{{first}, {{.microBatchFrames = 1, .sliceFrames = 512}}, lowest},
            job.device, *meter, job.clips, [&](const Event&) { meter->sample(); });
        ClipIds all(job.clips.size());
        std::iota(all.begin(), all.end(), 0);
        monitor.report(progress);
        const auto afterWork = [&] {
            meter->enforceBudget(meter->sample().peakBytes);
            monitor.report(progress);
        };
        read({.model = model,
              .clips = job.clips,
              .ids = all,
              .recovery = recovery,
              .mostSamples = job.mostSamples,
              .afterWork = afterWork,
              .hooks = {[&](Block) { monitor.check(); }},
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

/// LibTorch's C++ interface changes between versions, so another one would crash rather than fail.
void openLibTorch() {
    const auto versionOf = reinterpret_cast<std::uint64_t (*)()>(::dlsym(RTLD_DEFAULT, "aoti_torch_abi_version"));
    const std::uint64_t bits = versionOf != nullptr ? versionOf() : 0;
    const std::string version = c10::str(bits >> 56U, ".", bits >> 48U & 0xFFU, ".", bits >> 40U & 0xFFU);
    Dl_info library{};
    if (version != neededTorchVersion() || ::dladdr(reinterpret_cast<void*>(versionOf), &library) == 0) {
        throw Error(ErrorKind::Internal,
                    describeUnusableTorch("The worker was given " +
                                          (bits == 0 ? "an old LibTorch." : "LibTorch " + version + ".")));
    }
    const fs::path cuda = fs::path(library.dli_fname).replace_filename("libtorch_cuda.so");
    if (fs::exists(cuda) && ::dlopen(cuda.c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr) {
        throw Error(ErrorKind::Internal,
                    describeUnusableTorch(c10::str("libtorch_cuda.so cannot be loaded: ", ::dlerror(), ".")));
    }
}

} // namespace

namespace engine {

void load() {
    [[maybe_unused]] static const bool loaded = (openLibTorch(), true);
}

std::string torchVersion() {
    return TORCH_VERSION;
}

DeviceChoice chooseDevice(const Experiment& experiment, const ModelSpec& spec) {
    return guarded([&] {
        DeviceChoice device = chooseDeviceFor(experiment);
        limitThreads(device, experiment, spec);
        checkFastPaths(device, spec);
        device.libraryBytes = measureLibraryBytes(device, spec);
        return device;
    });
}

void train(const Job& job, const RunPlan& plan, TrainerState& state, RunWriter& writer, const RunControl& control,
           ProcessGroup* processGroup) {
    const auto makeExecutor = [&](const EventSink& sink,
                                  const Executor::Settings& settings) -> std::unique_ptr<Executor> {
        if (processGroup == nullptr) {
            return std::make_unique<Executor>(job, plan, state.summary, sink, settings);
        }
        return std::make_unique<Coordinator>(job, plan, state.summary, sink, settings,
                                             dynamic_cast<TensorGroup&>(*processGroup));
    };
    guarded([&] { Trainer(job, state, writer, control, processGroup, makeExecutor).run(); });
}

std::unique_ptr<ProcessGroup> join(const RankPlace& place, Watchdog::Settings settings, const RunControl& control) {
    load();
    return joinProcessGroup(place, std::move(settings), control);
}

Message serve(const Job& job, const RunPlan& plan, ProcessGroup& processGroup, const fs::path& checkpoint,
              const RunControl& control) {
    return guarded(
        [&] { return serveRankZero(job, plan, dynamic_cast<TensorGroup&>(processGroup), checkpoint, control); });
}

RunSummary profile(const Job& job, const RunPlan& plan, std::int64_t step, std::int64_t repeats, const EventSink& sink,
                   const Monitor& monitor) {
    return guarded([&] { return profileJob(job, plan, step, repeats, sink, monitor); });
}

void sweepRates(const Job& job, const RunPlan& plan, const std::function<double(std::int64_t)>& factorOf,
                const std::function<bool(double rate, double loss)>& goesOn, const Monitor& monitor) {
    guarded([&] { sweepJobRates(job, plan, factorOf, goesOn, monitor); });
}

TrialTimes timeTrial(const TrialJob& job, const Monitor& monitor) {
    return guarded([&] { return timePasses(job, monitor); });
}

void predict(const InferenceJob& job, const OutputSink& sink, const Monitor& monitor) {
    Progress progress{"Predicting", 0, std::ssize(job.clips)};
    infer(job, {.microBatchFrames = job.device.microBatchFrames, .sliceFrames = 2048}, monitor, progress,
          [&](const EvaluationLoop& loop) {
              readOutputs(loop, [&](std::size_t clip, std::span<const float> outputs) {
                  sink(clip, outputs);
                  ++progress.done;
              });
          });
}

void poolTaps(const InferenceJob& job, const OutputSink& sink, const Monitor& monitor) {
    const auto meansOf = [](Encoded encoded) {
        const TensorOps ops = encoded.network.ops();
        std::vector<at::Tensor> means;
        for (const at::Tensor& tap : tapsOf(std::move(encoded))) {
            std::vector<at::Tensor> own = ops.clipsOf(tap);
            std::ranges::for_each(own, [](at::Tensor& frames) { frames = frames.mean(0); });
            means.push_back(at::stack(own));
        }
        return at::cat(means, 1).cpu().unbind();
    };
    Progress progress{"Reading every layer", 0, std::ssize(job.clips)};
    infer(job, {.microBatchFrames = job.device.microBatchFrames, .sliceFrames = 2048}, monitor, progress,
          [&](const EvaluationLoop& loop) {
              readJoined(loop, Joining::Mean, meansOf, [&](std::size_t clip, std::span<const float> means) {
                  sink(clip, means);
                  ++progress.done;
              });
          });
}

std::vector<float> solveRidge(const RidgeProblem& problem) {
    return guarded([&] { return headroom::solveRidge(problem); });
}

std::vector<float> readWeight(const ModelPlan& model, TensorId id) {
    return guarded([&] {
        const at::Tensor weight = loadWeight(model, id, at::kCPU, 0);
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
            shapes.emplace_back(c10::str(clip, "/", tap), Shape{spec.framesFor(job.clips[clip]), spec.hidden});
        }
    }
    AtomicFile output(file);
    output.write(safetensorsHeader(shapes, names));
    Progress progress{"Extracting features", 0, std::ssize(job.clips)};
    const auto write = [&](const std::vector<Window>& windows, const std::vector<at::Tensor>& taps) {
        const Clip& clip = job.clips[windows.front().clip];
        if (windows.front().frames != spec.framesFor(clip)) {
            throw Error(ErrorKind::BadInput, clip.name() + ": changed while it was read. Try again.");
        }
        for (const at::Tensor& tap : taps) {
            appendTensorBytes(output, tap);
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
