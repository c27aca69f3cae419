#include "engine/train/recovery.h"

#include "engine/train/torch_errors.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/empty.h>

namespace headroom {
namespace {

/// A backward pass that fails leaves its waiting tasks in the thread's queue, where they keep the graph below them
/// alive until the next pass. This is that pass, and it allocates nothing.
void dropStaleBackwardTasks() {
    const at::AutoGradMode withGradients(true);
    at::empty({0}).requires_grad_().neg().backward(at::empty({0}));
}

} // namespace

OomRecovery::OomRecovery(const std::vector<PlanOption>& options, const DeviceChoice& device, Meter& meter,
                         const std::vector<Clip>& clips, EventSink sink, Hooks hooks)
    : fallback_(options), device_(device), meter_(meter), clips_(clips), sink_(std::move(sink)),
      hooks_(std::move(hooks)) {}

MemoryPlan OomRecovery::plan() const {
    MemoryPlan plan = fallback_.option().plan;
    plan.microBatchFrames = std::min(plan.microBatchFrames, mostFrames_);
    return plan;
}

void OomRecovery::attempt(const std::function<void(const MemoryPlan&, InFlight&)>& work) {
    while (!tryOnce([&](const MemoryPlan& now, InFlight& inFlight) {
        prepare();
        work(now, inFlight);
    })) {
    }
}

void OomRecovery::prepare() {
    if (moved_ && hooks_.onMove) {
        hooks_.onMove(plan());
    }
    moved_ = false;
}

bool OomRecovery::tryOnce(const std::function<void(const MemoryPlan&, InFlight&)>& work) {
    InFlight inFlight{Phase::Optimizer};
    std::optional<std::string> request;
    try {
        work(plan(), inFlight);
        fallback_.settle();
        return true;
    } catch (...) {
        request = currentFailedRequest();
        if (!request) {
            throw;
        }
    }
    dropStaleBackwardTasks();
    Incident failure = describeFailure(step_, inFlight, *request, clips_);
    const PlanOption failed = fallback_.option();
    examine(failure, inFlight);
    meter_.releaseSpare();
    const std::int64_t room = meter_.roomBytes();
    failure.recovered = fallback_.fallBack(room);
    if (!failure.recovered) {
        sink_(FailureEvent{failure});
        throw Error(ErrorKind::OutOfMemory, explainOom(failure, failed, device_, room));
    }
    moved_ = true;
    sink_(RecoveryEvent{failure});
    announce("recovery");
    return false;
}

void OomRecovery::examine(Incident& failure, const InFlight& inFlight) const {
    try {
        if (hooks_.examine) {
            hooks_.examine(failure, inFlight, fallback_.option());
        }
    } catch (...) { // Recovery matters more than its report.
        const Failure trouble = currentEngineFailure();
        if (trouble.kind == ErrorKind::DiskFull) {
            throw;
        }
        failure.report = {Cause::Unknown, "Its cause could not be examined. " + trouble.message};
    }
}

void OomRecovery::considerSteppingUp() {
    if (fallback_.isDueToStepUp() && fallback_.stepUp(meter_.roomBytes())) {
        moved_ = true;
        announce("climb");
    }
}

void OomRecovery::announce(const char* cause) const {
    const PlanOption& option = fallback_.option();
    sink_(PlanEvent{step_, cause, option.plan, option.peakBytes, option.offDevice});
}

} // namespace headroom
