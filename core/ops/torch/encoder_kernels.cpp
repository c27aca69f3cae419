#include "ops/torch/encoder_kernels.h"

namespace headroom {
namespace {

std::map<const Architecture*, EncoderKernels>& kernelsByArchitecture() {
    static std::map<const Architecture*, EncoderKernels> kernels;
    return kernels;
}

} // namespace

bool registerKernels(const Architecture& architecture, EncoderKernels kernels) {
    return kernelsByArchitecture().emplace(&architecture, std::move(kernels)).second;
}

const EncoderKernels& kernelsOf(const Architecture& architecture) {
    return kernelsByArchitecture().at(&architecture);
}

const EncoderForward<TensorOps>& TensorOps::forwardOf(const ModelPlan& plan) {
    return *kernelsOf(*plan.spec.architecture).forward;
}

} // namespace headroom
