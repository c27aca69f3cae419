#include "engine/distributed/comm/links.h"
#include "base/units.h"

#include <ATen/ops/empty.h>

namespace headroom {

Links::Links(TensorGroup& processGroup, const Model& model)
    : processGroup_(processGroup), model_(model), role_(model.plan.role) {
    if (!role_.isReplica()) {
        return;
    }
    std::map<Block, std::vector<TensorId>, std::greater<>> byBlock;
    for (const TensorId id : model.parameters.trainedIds()) {
        byBlock[model.parameters.specOf(id).block].push_back(id);
    }
    // Fused kernels are slower on a gradient that is not aligned as a block of its own would be.
    const std::int64_t granule = model.compute.device.is_cuda() ? cudaBlockGranule / 4 : 1;
    for (const auto& [block, ids] : byBlock) {
        Bucket& bucket = buckets_.emplace_back(Bucket{block});
        std::int64_t size = 0;
        for (const TensorId id : ids) {
            bucket.places.emplace_back(id, size);
            size += roundUp(model.parameters[id].numel(), granule);
        }
        const Tagged tagged(AllocationTag{TensorKind::Gradients,
                                          model.parameters.tagOf(ids.front(), TensorKind::Gradients).owner, "bucket"});
        bucket.values = at::empty({size}, model.compute.device);
    }
}

std::optional<Message> Links::takeFromBelow() {
    Message activations = processGroup_.receive(role_.rank - 1, Channel::Forward);
    return activations.head.empty() ? std::nullopt : std::optional(std::move(activations));
}

void Links::passUp(Message activations) {
    processGroup_.send(role_.rank + 1, Channel::Forward, std::move(activations));
}

void Links::endStream() {
    passUp({});
}

Message Links::takeFromAbove() {
    return processGroup_.receive(role_.rank + 1, Channel::Backward);
}

void Links::passDown(Message activations) {
    processGroup_.send(role_.rank - 1, Channel::Backward, std::move(activations));
}

HostSums Links::total(const HostSums& own) {
    if (role_.rank > 0) {
        processGroup_.send(0, Channel::Sums, {own.toJson()});
        return HostSums::fromJson(processGroup_.receive(0, Channel::Sums).head);
    }
    HostSums total = own;
    for (int rank = 1; rank < role_.ranks; ++rank) {
        total.add(HostSums::fromJson(processGroup_.receive(rank, Channel::Sums).head));
    }
    for (int rank = 1; rank < role_.ranks; ++rank) {
        processGroup_.send(rank, Channel::Sums, {total.toJson()});
    }
    return total;
}

void Links::holdGradients() {
    for (const Bucket& bucket : buckets_) {
        bucket.values.zero_();
        for (const auto& [id, first] : bucket.places) {
            const at::Tensor weight = model_.parameters[id];
            weight.mutable_grad() = bucket.values.narrow(0, first, weight.numel()).view(weight.sizes());
        }
    }
}

void Links::startSums(Block above) {
    for (; summed_ < buckets_.size() && buckets_[summed_].block > above; ++summed_) {
        processGroup_.startSum(buckets_[summed_].values);
    }
}

void Links::sumAbove(Block block) noexcept {
    try {
        startSums(block);
    } catch (const std::exception&) { // completeGradients() meets the same fault.
    }
}

void Links::completeGradients() {
    startSums(frontEndBlock - 1);
    summed_ = 0;
    processGroup_.finishCollectives();
    const ModelPlan& plan = model_.plan;
    if (const TensorId shared = plan.encoder.positionBias;
        role_.isStage() && shared != noTensor && plan.trains(plan.tensors[shared])) {
        const at::Tensor gradient = plan.holds(shared) ? model_.parameters[shared].grad() : at::Tensor();
        if (HostSums all = total(HostSums::of(gradient)); gradient.defined()) {
            gradient.copy_(all.view());
        }
    }
    ++completedSteps_;
}

void Links::spreadWeights() {
    const std::vector<int> owningRanks = model_.plan.owningRanks();
    for (const TensorId id : model_.parameters.trainedIds()) {
        if (model_.parameters[id].grad().defined()) {
            processGroup_.startBroadcast(model_.parameters[id].detach(), owningRanks[id]);
        }
    }
    processGroup_.finishCollectives();
}

} // namespace headroom
