#include "engine/optim/adamw.h"

#include "batches/batching.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_foreach_zero.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/stack.h>

#include <cmath>

namespace headroom {
namespace {

/// Offloaded state bypasses the allocator, so that on the CPU too it is outside the budget.
at::Tensor emptyMoments(const at::Tensor& weight, bool onHost) {
    Shape shape = weight.sizes().vec();
    shape.insert(shape.begin(), momentsPerWeight);
    if (!onHost) {
        return at::empty(shape, at::TensorOptions(weight.device()));
    }
    const auto values = std::make_shared<std::vector<float>>(momentsPerWeight * weight.numel());
    return at::from_blob(
        values->data(), shape, [values](void*) {}, at::kFloat);
}

} // namespace

AdamW::AdamW(const Parameters& parameters, const TrainSettings& settings, bool onHost, bool sharded)
    : parameters_(parameters), sharded_(sharded) {
    const std::vector<int> owningRanks = parameters.plan().owningRanks();
    const auto rates = learningRates(settings, parameters.plan().spec, parameters.plan().selection);
    for (const TensorId id : parameters.trainedIds()) {
        const TensorSpec& spec = parameters.specOf(id);
        const at::Tensor weight = parameters[id];

        const bool kept = owningRanks[id] == parameters.plan().role.rank;
        const AllocationTag tag = parameters.tagOf(id, TensorKind::Optimizer);
        const Tagged tagged(tag);
        groups_[{rates.at(spec.block), spec.decays ? settings.weightDecay : 0}].push_back(
            {id, kept, weight, kept || !sharded ? emptyMoments(weight, onHost).zero_() : at::Tensor(),
             weight.new_zeros({}), onHost, tag});
        if (!one_.defined()) {
            one_ = weight.new_ones({});
            divisor_ = weight.new_ones({});
        }
    }
}

void AdamW::place(bool onHost) {
    for (auto& group : groups_) {
        for (Slot& slot : group.second) {
            if (slot.moments.defined() && slot.onHost != onHost) {
                const Tagged tagged(slot.tag);
                slot.moments = emptyMoments(slot.weight, onHost).copy_(slot.moments);
                slot.onHost = onHost;
            }
        }
    }
}

void AdamW::shard() {
    sharded_ = true;
    for (auto& group : groups_) {
        for (Slot& slot : group.second) {
            slot.moments = slot.kept ? slot.moments : at::Tensor();
        }
    }
}

void AdamW::holdGradients() {
    std::vector<at::Tensor> gradients;
    for (auto& group : groups_) {
        for (Slot& slot : group.second) {
            const Tagged tagged(slot.gradientTag());
            slot.weight.mutable_grad() = gradients.emplace_back(slot.weight.new_empty(slot.weight.sizes()));
        }
    }
    if (!gradients.empty()) {
        at::_foreach_zero_(gradients);
    }
}

void AdamW::releaseGradients() {
    stage_.reset();
    for (auto& group : groups_) {
        for (Slot& slot : group.second) {
            slot.weight.mutable_grad().reset();
        }
    }
}

void AdamW::tagGradients(Inventory& inventory) const {
    for (const auto& group : groups_) {
        for (const Slot& slot : group.second) {
            if (slot.weight.grad().defined()) {
                inventory.retag(slot.weight.grad().storage().data(), slot.gradientTag());
            }
        }
    }
}

double AdamW::gradientNorm() const {
    std::vector<at::Tensor> gradients;
    for (const auto& group : groups_) {
        for (const Slot& slot : group.second) {
            if (slot.kept && slot.weight.grad().defined()) {
                gradients.push_back(slot.weight.grad());
            }
        }
    }
    if (!gradients.empty() && gradients.front().is_cuda()) {
        return at::stack(at::_foreach_norm(gradients)).to(at::kDouble).norm().item<double>();
    }
    double squares = 0; // The CPU's norm() has one thread.
    for (const at::Tensor& gradient : gradients) {
        squares += gradient.flatten().dot(gradient.flatten()).item<double>();
    }
    return std::sqrt(squares);
}

void AdamW::reserve() {
    std::int64_t largestOnHost = 0;
    for (const auto& group : groups_) {
        for (const Slot& slot : group.second) {
            largestOnHost = std::max(largestOnHost, slot.onHost && slot.moments.defined() ? slot.moments.numel() : 0);
        }
    }
    if (!stage_.defined() && largestOnHost > 0) {
        stage_ = one_.new_empty({largestOnHost});
    }
}

void AdamW::step(double rateFactor, double gradientDivisor) {
    if (groups_.empty()) { // A stage may be all frozen.
        return;
    }
    const at::NoGradGuard noGradients;
    divisor_.fill_(gradientDivisor);
    reserve();

    intact_ = false;
    for (const auto& [settings, slots] : groups_) {
        const Group group{settings.first * rateFactor, settings.second};
        std::vector<const Slot*> resident;
        std::vector<at::Tensor> moments;
        for (const Slot& slot : slots) {
            if (!slot.weight.grad().defined() || !slot.moments.defined()) {
                continue;
            }
            if (slot.onHost) {
                const at::Tensor staged = stage_.narrow(0, 0, slot.moments.numel()).view(slot.moments.sizes());
                update({&slot}, {staged.copy_(slot.moments)}, group);
                slot.moments.copy_(staged);
            } else {
                resident.push_back(&slot);
                moments.push_back(slot.moments);
            }
        }
        if (!resident.empty()) {
            update(resident, moments, group);
        }
    }
    intact_ = true;
    stage_.reset();
}

void AdamW::update(const std::vector<const Slot*>& slots, const std::vector<at::Tensor>& moments, Group group) const {
    std::vector<at::Tensor> weights;
    std::vector<at::Tensor> gradients;
    std::vector<at::Tensor> firstMoments;
    std::vector<at::Tensor> secondMoments;
    std::vector<at::Tensor> steps;
    for (std::size_t i = 0; i < slots.size(); ++i) {
        weights.push_back(slots[i]->weight);
        gradients.push_back(slots[i]->weight.grad());
        firstMoments.push_back(moments[i][0]);
        secondMoments.push_back(moments[i][1]);
        steps.push_back(slots[i]->steps);
    }
    at::_foreach_add_(steps, one_); // A plain 1 would be made into a tensor, which allocates.
    at::_fused_adamw_(weights, gradients, firstMoments, secondMoments, {}, steps, group.first, 0.9, 0.999, group.second,
                      1e-8, false, false, divisor_);
}

NamedTensors AdamW::state() const {
    NamedTensors tensors;
    for (const TensorId id : parameters_.trainedIds()) {
        std::ranges::move(stateOf(id), std::back_inserter(tensors));
    }
    return tensors;
}

NamedTensors AdamW::stateOf(TensorId id) const {
    for (const auto& group : groups_) {
        if (const auto slot = std::ranges::find(group.second, id, &Slot::id);
            slot != group.second.end() && slot->moments.defined()) {
            NamedTensors state;
            for (const auto& entry : optimizerStateOf(parameters_.specOf(id))) {
                const std::int64_t place = std::ssize(state);
                state.emplace_back(entry.first, place < momentsPerWeight ? slot->moments[place] : slot->steps);
            }
            return state;
        }
    }
    return {};
}

std::int64_t AdamW::bytes(bool onHost) const {
    std::size_t total = 0;
    for (const auto& group : groups_) {
        for (const Slot& slot : group.second) {
            total += (slot.onHost == onHost && slot.moments.defined() ? slot.moments.nbytes() : 0) +
                     (onHost ? 0 : slot.steps.nbytes());
        }
    }
    return static_cast<std::int64_t>(total);
}

} // namespace headroom
