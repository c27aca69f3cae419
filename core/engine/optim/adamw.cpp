#include "engine/optim/adamw.h"

#include "batches/batching.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

namespace headroom {
namespace {

/// Offloaded state bypasses the allocator, so that on the CPU too it is outside the budget.
at::Tensor emptyMoments(std::int64_t size, c10::Device device, bool onHost) {
    if (!onHost) {
        return at::empty({size}, at::TensorOptions(device));
    }
    const auto values = std::make_shared<std::vector<float>>(size);
    return at::from_blob(
        values->data(), {size}, [values](void*) {}, at::kFloat);
}

} // namespace

AdamW::AdamW(const Parameters& parameters, const TrainSettings& settings, bool onHost, bool sharded)
    : parameters_(parameters), kernel_([&] {
          const Tagged tagged(TensorKind::Optimizer);
          return AdamWKernel(parameters_.device());
      }()),
      sharded_(sharded) {
    const ModelPlan& plan = parameters.plan();
    const std::vector<int> owningRanks = plan.owningRanks();
    const auto rates = learningRates(settings, plan.spec, plan.selection);
    for (const TensorId id : parameters.trainedIds()) {
        const TensorSpec& spec = plan.tensors[id];
        const Tagged tagged(parameters.tagOf(spec.block, TensorKind::Optimizer));
        slots_.push_back(
            {{parameters[id], {}, kernel_.makeCounter(), rates.at(spec.block), spec.decays ? settings.weightDecay : 0},
             id,
             owningRanks[id] == plan.role.rank});
    }
    std::ranges::stable_sort(slots_, {}, [](const Slot& slot) { return std::pair(slot.rate, slot.decay); });

    std::map<std::pair<Block, bool>, std::vector<Slot*>> byBlock;
    for (Slot& slot : slots_) {
        if (slot.kept || !sharded) {
            byBlock[{plan.tensors[slot.id].block, slot.kept}].push_back(&slot);
        }
    }
    for (const auto& [key, slots] : byBlock) {
        std::int64_t size = 0;
        for (const Slot* slot : slots) {
            size += momentsPerWeight * slot->weight.numel();
        }
        const Tagged tagged(parameters.tagOf(key.first, TensorKind::Optimizer));
        buffers_.emplace_back(MomentBuffer{key.first, slots})
            .use(emptyMoments(size, parameters_.device(), onHost).zero_(), onHost);
    }
}

void AdamW::MomentBuffer::use(const at::Tensor& memory, bool onHost) {
    values = memory;
    for (std::int64_t first = 0; Slot * slot : slots) {
        Shape shape = slot->weight.sizes().vec();
        shape.insert(shape.begin(), momentsPerWeight);
        slot->moments = memory.defined() ? tensorWithin(memory, first, shape) : at::Tensor();
        slot->onHost = onHost;
        first += elementCount(shape);
    }
}

void AdamW::place(bool onHost) {
    for (MomentBuffer& buffer : buffers_) {
        if (buffer.values.defined() && buffer.slots.front()->onHost != onHost) {
            const Tagged tagged(parameters_.tagOf(buffer.block, TensorKind::Optimizer));
            buffer.use(emptyMoments(buffer.values.numel(), parameters_.device(), onHost).copy_(buffer.values), onHost);
        }
    }
}

void AdamW::shard() {
    sharded_ = true;
    for (MomentBuffer& buffer : buffers_) {
        if (!buffer.slots.front()->kept) {
            buffer.use({}, false);
        }
    }
}

void AdamW::releaseGradients() {
    stage_.reset();
    for (Slot& slot : slots_) {
        slot.weight.mutable_grad().reset();
    }
}

void AdamW::tagGradients(Inventory& inventory) const {
    for (const Slot& slot : slots_) {
        if (const TensorSpec& spec = parameters_.specOf(slot.id); slot.weight.grad().defined()) {
            AllocationTag tag = parameters_.tagOf(spec.block, TensorKind::Gradients);
            tag.origin = spec.name.c_str();
            inventory.retag(slot.weight.grad().storage().data(), tag);
        }
    }
}

double AdamW::gradientNorm() const {
    std::vector<at::Tensor> gradients;
    for (const Slot& slot : slots_) {
        if (slot.kept && slot.weight.grad().defined()) {
            gradients.push_back(slot.weight.grad());
        }
    }
    return normOf(gradients);
}

void AdamW::reserve() {
    std::int64_t largestOnHost = 0;
    for (const Slot& slot : slots_) {
        largestOnHost = std::max(largestOnHost, slot.onHost ? slot.moments.numel() : 0);
    }
    if (!stage_.defined() && largestOnHost > 0) {
        stage_ = emptyMoments(largestOnHost, parameters_.device(), false);
    }
}

void AdamW::step(double rateFactor, double gradientDivisor) {
    kernel_.setDivisor(gradientDivisor);
    reserve();

    intact_ = false;
    std::vector<TensorUpdate> resident;
    for (const Slot& slot : slots_) {
        if (!slot.weight.grad().defined() || !slot.moments.defined()) {
            continue;
        }
        TensorUpdate own{slot.weight, slot.moments, slot.steps, slot.rate * rateFactor, slot.decay};
        if (slot.onHost) {
            own.moments = tensorWithin(stage_, 0, slot.moments.sizes()).copy_(slot.moments);
            kernel_.update({&own, 1});
            slot.moments.copy_(own.moments);
        } else {
            resident.push_back(std::move(own));
        }
    }
    kernel_.update(resident);
    intact_ = true;
    stage_.reset();
}

NamedTensors AdamW::state() const {
    NamedTensors tensors;
    for (const TensorId id : parameters_.trainedIds()) {
        std::ranges::move(stateOf(id), std::back_inserter(tensors));
    }
    return tensors;
}

NamedTensors AdamW::stateOf(TensorId id) const {
    NamedTensors state;
    if (const auto slot = std::ranges::find(slots_, id, &Slot::id); slot != slots_.end() && slot->moments.defined()) {
        for (const auto& entry : optimizerStateOf(parameters_.specOf(id))) {
            const std::int64_t place = std::ssize(state);
            state.emplace_back(entry.first, place < momentsPerWeight ? slot->moments[place] : slot->steps);
        }
    }
    return state;
}

std::int64_t AdamW::bytes(bool onHost) const {
    std::size_t total = 0;
    for (const Slot& slot : slots_) {
        total += (slot.onHost == onHost && slot.moments.defined() ? slot.moments.nbytes() : 0) +
                 (!onHost && slot.steps.device() == parameters_.device() ? slot.steps.nbytes() : 0);
    }
    return static_cast<std::int64_t>(total);
}

} // namespace headroom
