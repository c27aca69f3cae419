#include "hardware/torch/compute.h"

#include "base/system.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace headroom {
namespace {

FastPaths activeFastPaths;

} // namespace

Compute activate(const DeviceChoice& choice) {
    at::set_num_threads(static_cast<int>(choice.threads));
    // With AVX-512 but no bf16 instructions, oneDNN emulates them in scratch memory that cannot be forecast.
    at::globalContext().setUserEnabledMkldnn(choice.precision != "bf16" || cpuHasFastBf16());
    at::globalContext().setAllowTF32CuBLAS(choice.tf32);
    // cuDNN has it on by default, and fp32 is to mean fp32.
    at::globalContext().setAllowTF32CuDNN(choice.tf32);
    activeFastPaths = choice.fastPaths;
    if (const c10::Device device(choice.device); device.is_cuda()) {
        // Or an event's return to the thread's first device would give GPU 0 a context.
        c10::impl::getDeviceGuardImpl(device.type())->setDevice(device);
    }
    const auto halfType = choice.precision == "bf16" ? c10::kBFloat16 : c10::kHalf;
    return {c10::Device(choice.device), choice.precision == "fp32" ? c10::kFloat : halfType, choice.tf32,
            choice.stateFolder, choice.keepFreeBytes};
}

const FastPaths& fastPaths() {
    return activeFastPaths;
}

void waitFor(c10::Device device) {
    if (device.is_cuda()) {
        at::detail::getCUDAHooks().deviceSynchronize(device.index());
    }
}

void seedCudaDevice(int index, std::uint64_t seed) {
    at::Generator generator = at::globalContext().defaultGenerator({c10::kCUDA, static_cast<c10::DeviceIndex>(index)});
    const std::scoped_lock lock(generator.mutex());
    generator.set_current_seed(seed);
}

} // namespace headroom
