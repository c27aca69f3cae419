#include "ops/torch/cuda/hand_written.h"

#include <ATen/ops/bmm.h>
#include <ATen/ops/mm.h>
#include <torch/csrc/autograd/custom_function.h>

#include <utility>

namespace headroom {
namespace {

struct HandWrittenFunction : torch::autograd::Function<HandWrittenFunction> {
    struct Pending : torch::CustomClassHolder {
        Tensors outputs;
        BackwardPass backward;
        std::size_t inputs = 0;
    };

    static Tensors forward(torch::autograd::AutogradContext* context, at::TensorList /*inputs*/,
                           const c10::intrusive_ptr<Pending>& pending) {
        context->saved_data["pending"] = c10::IValue::make_capsule(pending);
        return std::exchange(pending->outputs, {});
    }

    static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& incoming) {
        auto& pending = static_cast<Pending&>(*context->saved_data["pending"].toCapsule());
        const at::AutoDispatchBelowADInplaceOrView belowAutograd;
        Tensors gradients = std::exchange(pending.backward, {})(incoming);
        gradients.resize(pending.inputs + 1);
        return gradients;
    }
};

} // namespace

HandWritten::HandWritten(const Tensors& inputs, const Tensors& weights) {
    std::ranges::copy_if(inputs, std::back_inserter(inputs_), &at::Tensor::defined);
    // Autograd runs a backward pass only if an input needs a gradient, so one weight stands for all.
    if (const auto weight = std::ranges::find_if(weights, trains);
        weight != weights.end() && std::ranges::none_of(inputs_, trains)) {
        inputs_.push_back(*weight);
    }
    learns_ = learns_ && std::ranges::any_of(inputs_, trains);
}

Tensors HandWritten::finish(Tensors outputs, BackwardPass backward) {
    belowAutograd_.reset();
    if (!learns_) {
        return outputs;
    }
    const auto pending = c10::make_intrusive<HandWrittenFunction::Pending>();
    pending->outputs = std::move(outputs);
    pending->backward = std::move(backward);
    pending->inputs = inputs_.size();
    return HandWrittenFunction::apply(at::TensorList(inputs_), pending);
}

at::Tensor heldGradient(const at::Tensor& weight) {
    TORCH_CHECK(!trains(weight) || weight.grad().defined(), "the step holds no gradients");
    return trains(weight) ? weight.grad() : at::Tensor();
}

at::Tensor matmulInFp32(const at::Tensor& left, const at::Tensor& right) {
    if (left.scalar_type() == at::kFloat) {
        return left.dim() == 3 ? left.bmm(right) : left.mm(right);
    }
    return left.dim() == 3 ? at::bmm(left, right, at::kFloat) : at::mm(left, right, at::kFloat);
}

} // namespace headroom
