#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <span>

namespace simulated_gpu {

/// The place in a GPU's stream of random numbers at which an operator starts.
struct RandomState {
    std::uint64_t seed = 0;
    std::uint64_t offset = 0;

    /// The same state and part give the same numbers, though not those of a GPU.
    [[nodiscard]] at::Generator generator(std::uint64_t part = 0) const;
};

/// One call of an operator on CUDA tensors. Its host code has checked the arguments and allocated the results.
struct OperatorCall {
    const c10::OperatorHandle& handle;
    const std::vector<c10::IValue>& arguments;
    std::span<c10::IValue> results;
    RandomState random;

    /// None if the operator has no argument of that name.
    [[nodiscard]] c10::IValue argument(std::string_view name) const;
    /// The host's view of it. Undefined for None.
    [[nodiscard]] at::Tensor input(std::string_view name) const;
    [[nodiscard]] at::Tensor output(std::size_t index) const;
};

/// A CPU tensor over a CUDA tensor's own memory. Any other tensor is given back.
at::Tensor hostView(const at::Tensor& tensor);
/// In fp32 if it has 16 bits. A GPU too computes in fp32, and rounds what it stores.
at::Tensor widened(const at::Tensor& tensor);

/// Fills the results, and the arguments that the operator changes, from the CPU's kernel of the same operator.
void computeOnCpu(const OperatorCall& call);

} // namespace simulated_gpu
