#include "engine/distributed/comm/links.h"

namespace headroom {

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
    const std::vector<Parameters::Buffer>& buffers = model_.parameters.buffers();
    for (; role_.isReplica() && summed_ < buffers.size(); ++summed_) {
        const Parameters::Buffer& buffer = buffers[buffers.size() - 1 - summed_];
        if (buffer.block <= above) {
            break;
        }
        if (buffer.trains) {
            processGroup_.startSum(buffer.gradient);
        }
    }
}

void Links::sumAbove(Block block) noexcept {
    try {
        if (!processGroup_.goesThroughHost()) {
            startSums(block);
        }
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
        if (const at::Tensor weight = model_.parameters.atHome(id); weight.grad().defined()) {
            processGroup_.startBroadcast(weight.detach(), owningRanks[id]);
        }
    }
    processGroup_.finishCollectives();
}

} // namespace headroom
