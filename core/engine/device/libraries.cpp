#include "engine/device/libraries.h"

#include "base/system.h"
#include "engine/device/meter.h"
#include "models/memory_plan.h"
#include "ops/library_scratch.h"

#include <ATen/ops/linear.h>
#include <ATen/ops/zeros.h>

namespace headroom {

std::int64_t measureLibraryBytes(const DeviceChoice& device, const ModelSpec& spec) {
    if (device.isCpu() && (device.precision == "fp32" || !cpuHasFastBf16() || cpuTakesBlockedMatmuls())) {
        return 0; // These matmuls do not go through oneDNN.
    }
    const Compute compute = activate(device);
    const auto options = at::TensorOptions(compute.device).dtype(compute.type);
    DeviceChoice unlimited = device;
    unlimited.budgetBytes = noLimit;
    const auto meter = makeMeter(unlimited);
    if (!device.isCpu()) {
        {
            const at::Tensor square = at::zeros({64, 64}, options).requires_grad_();
            const at::Tensor output = at::linear(square.mm(square), square, square[0]);
            // A checkpointed layer runs its forward pass on the backward thread.
            output.register_hook([plain = square.detach()](const at::Tensor& gradient) {
                return at::linear(gradient.contiguous(), plain, plain[0]);
            });
            output.sum().backward();
        }
        return meter->allocatedBytes();
    }
    constexpr std::int64_t rows = 256;
    const at::Tensor narrow = at::zeros({rows, spec.hidden}, options);
    const at::Tensor wide = at::zeros({rows, spec.intermediate}, options);
    const at::Tensor weight = at::zeros({spec.intermediate, spec.hidden}, options);
    const std::int64_t operands = meter->sample().allocatedBytes();
    wide.addmm_(narrow, weight.t());
    narrow.addmm_(wide, weight);
    weight.addmm_(wide.t(), narrow);
    // The forecast has a rule for this scratch. What is left allows for a CPU that takes more.
    const Scratch foreseen = matmulScratch(device, rows, spec.hidden, spec.intermediate, true);
    return std::max<std::int64_t>(meter->sample().peakBytes - operands - std::max(foreseen.forward, foreseen.backward),
                                  0);
}

} // namespace headroom
