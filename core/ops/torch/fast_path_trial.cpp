#include "ops/torch/fast_path_trial.h"

#include <ATen/ops/randn.h>

namespace headroom {

at::Tensor FastPathTrial::noise(at::IntArrayRef shape, at::ScalarType type) {
    return at::randn(shape, generator).to(device, type).requires_grad_();
}

FastPathTrial::Results FastPathTrial::withGradients(const at::Tensor& output, Results inputs) {
    output.backward(noise(output.sizes(), output.scalar_type()).detach());
    std::ranges::for_each(inputs, [](at::Tensor& input) { input = input.grad(); });
    inputs.push_back(output);
    return inputs;
}

} // namespace headroom
