#include "device/device.h"

#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "device/cpu.h"
#include "device/cuda.h"

#include <ATen/Parallel.h>

namespace headroom {
namespace {

/// Room for what is not a tensor: library workspaces, the allocator's slack, decoded audio.
std::int64_t lessMargin(std::int64_t freeBytes) {
    return std::max(freeBytes - std::max(512 * mebibyte, freeBytes / 10), freeBytes / 2);
}

DeviceChoice cpuDefaults() {
    return {"cpu", cpuName(), cpuHasFastBf16() ? "bf16" : "fp32", lessMargin(availableHostBytes()), 1000};
}

DeviceChoice cudaDefaults(const std::string& name) {
    const std::int64_t index = parseInteger(name.substr(name.find(':') + 1)).value_or(0);
    const int cards = cudaCardCount();
    if (index >= cards) {
        const std::string cause = !hasCudaKernels() ? "this LibTorch was built without CUDA"
                                  : cards == 0      ? "CUDA sees no card; check the driver with nvidia-smi"
                                                    : c10::str("the last card is cuda:", cards - 1);
        throw Error(ErrorKind::BadInput,
                    c10::str("device.use is ", name, ", but ", cause, R"(. Use "auto" or "cpu".)"));
    }
    const CudaCard card = openCudaCard(static_cast<int>(index));
    constexpr int ampere = 8;
    return {name, card.name, card.major >= ampere ? "bf16" : "fp16", lessMargin(card.freeBytes), 4000};
}

} // namespace

DeviceChoice chooseDeviceFor(const Experiment& experiment) {
    static const int threadsByDefault = at::get_num_threads();
    std::string use = experiment.device.use;
    if (use == "auto") {
        use = cudaCardCount() > 0 ? "cuda:0" : "cpu";
    }
    DeviceChoice choice = use == "cpu" ? cpuDefaults() : cudaDefaults(use);
    if (experiment.train.precision != Precision::Auto) {
        choice.precision = nameOf(experiment.train.precision);
    }
    choice.budgetBytes = experiment.memory.budget.value_or(choice.budgetBytes);
    choice.microBatchFrames = experiment.memory.microBatchFrames.value_or(choice.microBatchFrames);
    choice.threads = experiment.device.threads.value_or(threadsByDefault);
    return choice;
}

Compute activate(const DeviceChoice& choice) {
    at::set_num_threads(static_cast<int>(choice.threads));
    const auto halfType = choice.precision == "bf16" ? c10::kBFloat16 : c10::kHalf;
    return {c10::Device(choice.device), choice.precision == "fp32" ? c10::kFloat : halfType};
}

} // namespace headroom
