#include "engine/device/device.h"

#include "base/error.h"
#include "base/system.h"
#include "engine/device/cuda.h"
#include "setup/system_report.h"

#include <ATen/Parallel.h>

namespace headroom {
namespace {

std::string whyNoGpuHere() {
    const std::string why = examineSystem().whyNoGpu();
    return why.empty() ? "LibTorch sees no GPU. Check the driver with nvidia-smi." : why;
}

/// CUDA counts a GPU all the same, and fails at its first kernel.
bool lacksKernelsForFirstGpu() {
    const SystemReport system = examineSystem();
    return system.torch && system.torch->cuda > 0 &&
           !whyUnsuited(system.torch->cuda, system.gpu.withFirstGpu()).empty();
}

DeviceChoice openGpu(const Experiment& experiment, const std::string& name) {
    const std::size_t index = gpuIndexOf(name);
    const std::vector<Gpu> gpus = installedGpus();
    const std::size_t usable = std::min(gpus.size(), static_cast<std::size_t>(cudaDeviceCount()));
    if (index >= usable) {
        const std::string cause =
            usable > 0 ? c10::str("the last GPU is cuda:", usable - 1, ".") : "no GPU can be used. " + whyNoGpuHere();
        throw Error(ErrorKind::BadInput,
                    c10::str("device.use is ", name, ", but ", cause, R"( Or use "auto" or "cpu".)"));
    }
    return choiceOfGpu(experiment, name, gpus[index], openCudaDevice(static_cast<int>(index), gpus[index]));
}

} // namespace

DeviceChoice chooseDeviceFor(const Experiment& experiment) {
    static const std::int64_t threadsByDefault =
        std::min<std::int64_t>(at::get_num_threads(), coreQuota().value_or(at::get_num_threads()));
    std::string use = experiment.device.use.front();
    if (use == "auto") {
        use = cudaDeviceCount() > 0 && !lacksKernelsForFirstGpu() ? "cuda:0" : "cpu";
    }
    DeviceChoice choice = use == "cpu" ? choiceOfCpu(experiment) : openGpu(experiment, use);
    if (choice.isCpu() && experiment.device.use.front() == "auto" &&
        (cudaDeviceCount() > 0 || gpuFactsHere().hasNvidiaHardware)) {
        choice.fallbacks.push_back("This runs on the CPU. " + whyNoGpuHere());
    }
    choice.threads = experiment.device.threads.value_or(threadsByDefault);
    return choice;
}

} // namespace headroom
