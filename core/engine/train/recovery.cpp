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

Recovery::Recovery(const std::vector<Rung>& rungs, const DeviceChoice& device, Meter& meter,
                   const std::vector<Clip>& clips, EventSink sink, Hooks hooks)
    : ladder_(rungs), device_(device), meter_(meter), clips_(clips), sink_(std::move(sink)), hooks_(std::move(hooks)) {}

MemoryPlan Recovery::plan() const {
    MemoryPlan plan = ladder_.rung().plan;
    plan.microBatchFrames = std::min(plan.microBatchFrames, mostFrames_);
    return plan;
}

void Recovery::attempt(const std::function<void(const MemoryPlan&, InFlight&)>& work) {
    while (!tryOnce([&](const MemoryPlan& now, InFlight& inFlight) {
        prepare();
        work(now, inFlight);
    })) {
    }
}

void Recovery::prepare() {
    if (moved_ && hooks_.onMove) {
        hooks_.onMove(plan());
    }
    moved_ = false;
}

bool Recovery::tryOnce(const std::function<void(const MemoryPlan&, InFlight&)>& work) {
    InFlight inFlight{Phase::Optimizer};
    std::optional<std::string> request;
    try {
        work(plan(), inFlight);
        ladder_.settle();
        return true;
    } catch (...) {
        request = currentFailedRequest();
        if (!request) {
            throw;
        }
    }
    dropStaleBackwardTasks();
    Incident failure = describeFailure(step_, inFlight, *request, clips_);
    const Rung failed = ladder_.rung();
    examine(failure, inFlight);
    meter_.releaseSpare();
    const std::int64_t room = meter_.roomBytes();
    failure.recovered = ladder_.descend(room);
    if (!failure.recovered) {
        sink_(FailureEvent{failure});
        throw Error(ErrorKind::OutOfMemory, explainShortage(failure, failed, device_, room));
    }
    moved_ = true;
    sink_(RecoveryEvent{failure});
    announce("recovery");
    return false;
}

void Recovery::examine(Incident& failure, const InFlight& inFlight) const {
    try {
        if (hooks_.examine) {
            hooks_.examine(failure, inFlight, ladder_.rung());
        }
    } catch (...) { // Recovery matters more than its report.
        const Failure trouble = currentEngineFailure();
        if (trouble.kind == ErrorKind::DiskFull) {
            throw;
        }
        failure.report = {Cause::Unknown, "Its cause could not be examined. " + trouble.message};
    }
}

void Recovery::considerClimbing() {
    if (ladder_.isDueToClimb() && ladder_.climb(meter_.roomBytes())) {
        moved_ = true;
        announce("climb");
    }
}

void Recovery::announce(const char* cause) const {
    sink_(PlanEvent{step_, cause, ladder_.rung().plan, ladder_.rung().peakBytes});
}

} // namespace headroom
