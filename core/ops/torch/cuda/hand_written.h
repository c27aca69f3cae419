#pragma once

// Joins a hand-written backward pass to autograd. It adds the weights' gradients straight to those that the step holds,
// so autograd sees only activations.

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/grad_mode.h>

#include <functional>
#include <optional>

namespace headroom {

using Tensors = std::vector<at::Tensor>;

/// From the outputs' gradients to the inputs'. It runs once, and may free what it has captured as it goes. To keep an
/// output it captures variable_data(), since the output itself would keep it alive in turn.
using BackwardPass = std::function<Tensors(const Tensors&)>;

/// One operation's forward pass. Until finish(), operators skip autograd altogether, which also saves the host time.
class HandWritten {
public:
    /// Undefined tensors among both are passed over.
    HandWritten(const Tensors& inputs, const Tensors& weights);

    /// Whether a backward pass may follow.
    [[nodiscard]] bool learns() const { return learns_; }
    /// The outputs, as autograd then knows them.
    Tensors finish(Tensors outputs, BackwardPass backward);

private:
    Tensors inputs_;
    bool learns_ = at::GradMode::is_enabled();
    std::optional<at::AutoDispatchBelowADInplaceOrView> belowAutograd_{std::in_place};
};

inline bool trains(const at::Tensor& tensor) {
    return tensor.defined() && tensor.requires_grad();
}

/// The gradient that the step holds for a weight. Undefined unless it trains.
at::Tensor heldGradient(const at::Tensor& weight);

/// left x right in fp32, from operands of any one type.
at::Tensor matmulInFp32(const at::Tensor& left, const at::Tensor& right);

} // namespace headroom
