#pragma once

// AdamW's arithmetic, by LibTorch's kernels or by those of FastPaths::fusedOptimizer.

#include <ATen/core/Tensor.h>

#include <span>

namespace headroom {

struct TensorUpdate {
    at::Tensor weight;  ///< With its gradient.
    at::Tensor moments; ///< The first and the second, [2, ...the weight's shape].
    at::Tensor steps;   ///< On the host for the fast path, and otherwise beside the weight.
    double rate = 0;
    double decay = 0;
};

/// Not finite if any gradient is not. It waits for the device once.
double normOf(const std::vector<at::Tensor>& gradients);

/// Updates without allocating.
class AdamWKernel {
public:
    explicit AdamWKernel(c10::Device device);

    [[nodiscard]] at::Tensor makeCounter() const;
    [[nodiscard]] c10::Device counterDevice() const { return one_.defined() ? one_.device() : c10::kCPU; }
    /// Each gradient is divided by this.
    void setDivisor(double divisor);
    /// Tensors with the same rate and decay should be neighbours.
    void update(std::span<const TensorUpdate> tensors) const;

private:
    void updateByLibTorch(std::span<const TensorUpdate> alike) const;

    double divisor_ = 1;
    // For LibTorch's kernels, which would make tensors of plain numbers. Undefined on the fast path.
    at::Tensor one_;
    at::Tensor divisorTensor_;
};

} // namespace headroom
