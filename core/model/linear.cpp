#include "model/linear.h"

#include <ATen/ops/linear.h>
#include <torch/csrc/autograd/custom_function.h>

namespace headroom {
namespace {

struct LinearFunction : torch::autograd::Function<LinearFunction> {
    static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& input,
                              const at::Tensor& weight, const at::Tensor& bias) {
        context->save_for_backward({input, input.requires_grad() ? weight : at::Tensor()});
        if (weight.is_leaf()) {
            context->saved_data["weight"] = weight;
        }
        return at::linear(input, weight, bias);
    }

    static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                   const torch::autograd::variable_list& incoming) {
        const auto saved = context->get_saved_variables();
        const at::Tensor& gradient = incoming[0];
        // Where the step holds its gradients, the product adds to the weight's, which spares a tensor and three passes.
        const auto leaf = context->saved_data.find("weight");
        const at::Tensor held = leaf == context->saved_data.end() ? at::Tensor() : leaf->second.toTensor().grad();
        if (held.defined()) {
            held.addmm_(gradient.t(), saved[0]);
        }
        return {saved[1].defined() ? gradient.mm(saved[1]) : at::Tensor(),
                held.defined() ? at::Tensor() : gradient.t().mm(saved[0]),
                gradient.new_ones({1, gradient.size(0)}).mm(gradient).squeeze(0)};
    }
};

} // namespace

at::Tensor leanLinear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias) {
    const bool learns = at::GradMode::is_enabled() && bias.defined() && bias.requires_grad();
    return learns ? LinearFunction::apply(input, weight, bias) : at::linear(input, weight, bias);
}

at::Tensor withBias(const at::Tensor& rows, const at::Tensor& bias) {
    if (!bias.defined()) {
        return rows;
    }
    return at::GradMode::is_enabled() && bias.requires_grad() ? rows.addr_(rows.new_ones({rows.size(0)}), bias)
                                                              : rows.add_(bias);
}

} // namespace headroom
