#include "train/optimizer.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

namespace headroom {

AdamW::AdamW(const Parameters& parameters, const TrainSettings& settings) {
    for (const TensorId id : parameters.trainedIds()) {
        const TensorSpec& spec = parameters.specOf(id);
        const at::Tensor weight = parameters[id];
        const auto zeros = [&](at::IntArrayRef shape) { return at::zeros(shape, at::TensorOptions(weight.device())); };
        const double rate =
            spec.block == headBlock ? settings.headLearningRate.value_or(settings.learningRate) : settings.learningRate;
        groups_[{rate, spec.decays ? settings.weightDecay : 0}].push_back(
            {spec.name, weight, zeros(spec.shape), zeros(spec.shape), zeros({})});
        divisor_ = zeros({});
    }
}

double AdamW::gradientNorm() const {
    std::vector<at::Tensor> gradients;
    for (const auto& group : groups_) {
        for (const Slot& slot : group.second) {
            if (slot.weight.grad().defined()) {
                gradients.push_back(slot.weight.grad());
            }
        }
    }
    return gradients.empty() ? 0 : at::stack(at::_foreach_norm(gradients)).to(at::kDouble).norm().item<double>();
}

void AdamW::step(double rateFactor, double gradientDivisor) {
    const at::NoGradGuard noGradients;
    divisor_.fill_(gradientDivisor);
    for (const auto& [settings, slots] : groups_) {
        std::vector<at::Tensor> weights;
        std::vector<at::Tensor> gradients;
        std::vector<at::Tensor> firstMoments;
        std::vector<at::Tensor> secondMoments;
        std::vector<at::Tensor> steps;
        for (const Slot& slot : slots) {
            if (slot.weight.grad().defined()) {
                weights.push_back(slot.weight);
                gradients.push_back(slot.weight.grad());
                firstMoments.push_back(slot.firstMoment);
                secondMoments.push_back(slot.secondMoment);
                steps.push_back(slot.steps);
            }
        }
        if (!weights.empty()) {
            at::_foreach_add_(steps, 1);
            at::_fused_adamw_(weights, gradients, firstMoments, secondMoments, {}, steps, settings.first * rateFactor,
                              0.9, 0.999, settings.second, 1e-8, false, false, divisor_);
        }
    }
}

void AdamW::releaseGradients() {
    for (auto& group : groups_) {
        for (Slot& slot : group.second) {
            slot.weight.mutable_grad().reset();
        }
    }
}

NamedTensors AdamW::state() const {
    NamedTensors tensors;
    for (const auto& group : groups_) {
        for (const Slot& slot : group.second) {
            tensors.emplace_back(slot.name + "/exp_avg", slot.firstMoment);
            tensors.emplace_back(slot.name + "/exp_avg_sq", slot.secondMoment);
            tensors.emplace_back(slot.name + "/step", slot.steps);
        }
    }
    return tensors;
}

} // namespace headroom
