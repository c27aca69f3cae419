#include "engine/optim/adamw.h"

#include "batches/batching.h"

#include <ATen/ops/empty.h>

namespace headroom {

AdamW::AdamW(const Model& model, const TrainSettings& settings, const MemoryPlan& placement)
    : parameters_(model.parameters), host_(model.host), kernel_([&] {
          const Tagged tagged(TensorKind::Optimizer);
          return AdamWKernel(parameters_.device());
      }()),
      sharded_(model.plan.role.shards(placement)) {
    const ModelPlan& plan = model.plan;
    const std::vector<int> owningRanks = plan.owningRanks();
    const auto rates = learningRates(settings, plan.spec, plan.selection);
    std::map<TensorId, const FlatBuffer*> bufferOf;
    for (const FlatBuffer& buffer : parameters_.buffers()) {
        std::ranges::for_each(buffer.places, [&](const auto& place) { bufferOf[place.first] = &buffer; });
    }
    for (const TensorId id : parameters_.trainedIds()) {
        const TensorSpec& spec = plan.tensors[id];
        const Tagged tagged(parameters_.tagOf(spec.block, TensorKind::Optimizer));
        slots_.push_back({.id = id,
                          .rate = rates.at(spec.block),
                          .decay = spec.decays ? settings.weightDecay : 0,
                          .kept = owningRanks[id] == plan.role.rank,
                          .steps = kernel_.makeCounter()});
    }
    std::ranges::stable_sort(slots_, {}, [](const Slot& slot) { return std::pair(slot.rate, slot.decay); });

    std::map<std::tuple<Block, bool, bool>, MomentBuffer> groups;
    for (Slot& slot : slots_) {
        if (const FlatBuffer* weights = bufferOf.at(slot.id); slot.kept || !sharded_) {
            MomentBuffer& buffer =
                groups.try_emplace({weights->block, weights->isShared, slot.kept}, MomentBuffer{weights}).first->second;
            buffer.slots.push_back(&slot);
            buffer.size += momentsPerWeight * elementCount(plan.tensors[slot.id].shape);
        }
    }
    std::ranges::transform(groups, std::back_inserter(buffers_), [](const auto& group) { return group.second; });
    if (parameters_.device().is_cuda()) {
        hostKernel_.emplace(c10::kCPU);
    }
    place(placement);
}

void AdamW::use(MomentBuffer& buffer, const at::Tensor& memory) const {
    buffer.values = memory;
    for (std::int64_t first = 0; Slot * slot : buffer.slots) {
        Shape shape = parameters_.specOf(slot->id).shape;
        shape.insert(shape.begin(), momentsPerWeight);
        slot->moments = memory.defined() ? tensorWithin(memory, first, shape) : at::Tensor();
        first += elementCount(shape);
    }
}

void AdamW::place(const MemoryPlan& placement) {
    for (MomentBuffer& buffer : buffers_) {
        const Tagged tagged(parameters_.tagOf(buffer.weights->block, TensorKind::Optimizer));
        const bool isStreamed = buffer.weights->isStreamedBy(placement);
        const bool onHost = isStreamed || placement.optimizerOnHost;
        const bool inFile = onHost && placement.keepsInFiles(HostKind::Moments);
        const at::Tensor old = buffer.values;
        if (!old.defined() || buffer.slots.front()->onHost != onHost || isInFile(old) != inFile) {
            const at::Tensor memory =
                onHost ? host_.zeros(buffer.size, inFile) : at::empty({buffer.size}, parameters_.device());
            if (old.defined()) {
                dropPages(memory.copy_(old));
            } else if (!onHost) {
                memory.zero_();
            }
            use(buffer, memory);
        }
        std::ranges::for_each(buffer.slots, [&](Slot* slot) { slot->onHost = onHost; });
        for (Slot* slot : buffer.slots) {
            slot->steps = slot->steps.to(isStreamed ? c10::kCPU : kernel_.counterDevice());
            slot->isStreamed = isStreamed;
        }
    }
}

void AdamW::shard() {
    sharded_ = true;
    for (MomentBuffer& buffer : buffers_) {
        if (!buffer.slots.front()->kept) {
            use(buffer, {});
        }
    }
    std::erase_if(buffers_, [](const MomentBuffer& buffer) { return !buffer.values.defined(); });
}

void AdamW::releaseGradients() {
    stage_.reset();
    for (const Slot& slot : slots_) {
        parameters_.atHome(slot.id).mutable_grad().reset();
    }
}

void AdamW::tagGradients(Inventory& inventory) const {
    for (const Slot& slot : slots_) {
        if (const TensorSpec& spec = parameters_.specOf(slot.id); gradientOf(slot).defined()) {
            AllocationTag tag = parameters_.tagOf(spec.block, TensorKind::Gradients);
            tag.origin = spec.name.c_str();
            inventory.retag(gradientOf(slot).storage().data(), tag);
        }
    }
}

double AdamW::gradientNorm() const {
    std::vector<at::Tensor> gradients;
    for (const Slot& slot : slots_) {
        if (slot.kept && gradientOf(slot).defined()) {
            gradients.push_back(gradientOf(slot));
        }
    }
    return normOf(gradients);
}

void AdamW::reserve() {
    std::int64_t largest = 0;
    for (const Slot& slot : slots_) {
        largest = std::max(largest, slot.onHost && !slot.isStreamed ? slot.moments.numel() : 0);
    }
    if (!stage_.defined() && largest > 0) {
        stage_ = at::empty({largest}, parameters_.device());
    }
}

void AdamW::step(double rateFactor, double gradientDivisor) {
    AdamWKernel& onHost = hostKernel_ ? *hostKernel_ : kernel_;
    onHost.setDivisor(gradientDivisor);
    kernel_.setDivisor(gradientDivisor);
    reserve();

    intact_ = false;
    std::vector<TensorUpdate> resident;
    for (const Slot& slot : slots_) {
        if (!gradientOf(slot).defined() || !slot.moments.defined()) {
            continue;
        }
        TensorUpdate own{parameters_.atHome(slot.id), slot.moments, slot.steps, slot.rate * rateFactor, slot.decay};
        if (slot.isStreamed) {
            onHost.update({&own, 1});
            std::ranges::for_each(std::array{own.weight, own.weight.grad(), own.moments}, dropPages);
        } else if (slot.onHost) {
            own.moments = tensorWithin(stage_, 0, slot.moments.sizes()).copy_(slot.moments);
            kernel_.update({&own, 1});
            dropPages(slot.moments.copy_(own.moments));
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

std::int64_t AdamW::deviceBytes() const {
    std::size_t total = 0;
    for (const Slot& slot : slots_) {
        total += (!slot.onHost && slot.moments.defined() ? slot.moments.nbytes() : 0) +
                 (slot.steps.device() == parameters_.device() ? slot.steps.nbytes() : 0);
    }
    return static_cast<std::int64_t>(total);
}

} // namespace headroom
