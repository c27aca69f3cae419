#include "ops/torch/linear.h"

#include "ops/torch/large_matmul.h"

#include <ATen/ops/linear.h>
#include <torch/csrc/autograd/custom_function.h>

namespace headroom {
namespace {

struct LinearFunction : torch::autograd::Function<LinearFunction> {
    static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& input,
                              const at::Tensor& weight, const std::optional<at::Tensor>& bias) {
        // Each of the two is needed only for the other's gradient.
        context->save_for_backward(
            {weight.requires_grad() ? input : at::Tensor(), input.requires_grad() ? weight : at::Tensor()});
        const bool biasLearns = bias && bias->requires_grad();
        context->saved_data["bias learns"] = biasLearns;
        if (biasLearns && weight.is_leaf()) {
            context->saved_data["weight"] = weight;
        }
        return matmulOf(input, weight.t(), bias.value_or(at::Tensor()));
    }

    static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                   const torch::autograd::variable_list& incoming) {
        const auto saved = context->get_saved_variables();
        const at::Tensor& gradient = incoming[0];
        // Where the step holds its gradients, the matmul adds to the weight's, which spares a tensor and three passes.
        const auto leaf = context->saved_data.find("weight");
        const at::Tensor held = leaf == context->saved_data.end() ? at::Tensor() : leaf->second.toTensor().grad();
        if (held.defined()) {
            multiplyInto(held, gradient.t(), saved[0], held);
        }
        return {saved[1].defined() ? matmulOf(gradient, saved[1]) : at::Tensor(),
                saved[0].defined() && !held.defined() ? matmulOf(gradient.t(), saved[0]) : at::Tensor(),
                context->saved_data["bias learns"].toBool()
                    ? matmulOf(gradient.new_ones({1, gradient.size(0)}), gradient).squeeze(0)
                    : at::Tensor()};
    }
};

} // namespace

at::Tensor leanLinear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias) {
    const bool biasLearns = at::GradMode::is_enabled() && bias.defined() && bias.requires_grad();
    if (!biasLearns && !takesBlockedMatmuls(input)) {
        return at::linear(input, weight, bias);
    }
    return LinearFunction::apply(input, weight, bias.defined() ? std::optional(bias) : std::nullopt);
}

at::Tensor withBias(const at::Tensor& rows, const at::Tensor& bias) {
    if (!bias.defined()) {
        return rows;
    }
    return at::GradMode::is_enabled() && bias.requires_grad() ? rows.addr_(rows.new_ones({rows.size(0)}), bias)
                                                              : rows.add_(bias);
}

} // namespace headroom
