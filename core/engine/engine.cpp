#include "engine/engine.h"

#include "engine/device/cuda.h"
#include "engine/device/device.h"
#include "engine/device/fast_path_checks.h"
#include "engine/device/libraries.h"
#include "engine/distributed/coordinator.h"
#include "engine/guarded.h"
#include "engine/train/trainer.h"
#include "experiment/heads.h"
#include "setup/torch_search.h"

#include <torch/headeronly/version.h>

#include <dlfcn.h>

namespace headroom {
namespace {

/// oneDNN compiles a kernel for each shape of a bf16 matmul, and clips seldom repeat a shape. Its usual caches of 1,024
/// would fill over half a GiB in each run. They are set before main() because no other thread may be reading the
/// environment.
[[maybe_unused]] const bool keepsFewKernels =
    ::setenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64", 0) == 0 && ::setenv("LRU_CACHE_CAPACITY", "64", 0) == 0;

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
        checkFastPaths(device, spec, tasksOf(experiment));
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

} // namespace engine
} // namespace headroom
