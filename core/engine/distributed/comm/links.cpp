#include "engine/distributed/comm/links.h"

namespace headroom {

Links::Links(TensorGroup& processGroup, const Model& model)
    : processGroup_(processGroup), model_(model), role_(model.plan.role) {
    if (role_.isReplica()) {
        buckets_.emplace(model.parameters);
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

void Links::startSums(Block above) {
    for (; buckets_ && summed_ < buckets_->buffers().size(); ++summed_) {
        const FlatGradients::Buffer& bucket = buckets_->buffers()[buckets_->buffers().size() - 1 - summed_];
        if (bucket.layout->block <= above) {
            break;
        }
        processGroup_.startSum(bucket.values);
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
