// The rules follow from how the caching allocator fails. It looks for a free block, asks the driver for a new segment,
// gives back every wholly unused segment, and asks again. So at a failure, "reserved but unallocated" is all in pieces
// of segments that are partly in use, and "free" is what the driver has left.

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "memory/doctor/log_case.h"

#include <algorithm>

namespace headroom {
namespace {

std::optional<Suspicion> notOutOfMemory(const LogCase& log) {
    const FailureMessage& message = log.message;
    const Quote* exchange = log.frame(Sign::ObjectExchange);
    constexpr std::int64_t tebibyte = 1024 * gibibyte;
    if (message.impossibleSize || log.requestedBytes >= (exchange != nullptr ? 1 : 64) * tebibyte) {
        Suspicion suspicion{
            Cause::NotOom,
            "The size is corrupt. More memory will not help.",
            {{"No real tensor is this large: the size came from uninitialised or misread data.", message.quotes}}};
        if (exchange != nullptr) {
            suspicion.evidence.push_back(
                {"Ranks were exchanging the sizes of objects, and got another call's bytes.", {*exchange}});
        }
        return suspicion;
    }
    // An assertion breaks the context, so an allocator that still reads the GPU after it is another process's.
    const auto assertion = log.facts.signs.find(Sign::DeviceAssertion);
    if (assertion == log.facts.signs.end()) {
        return std::nullopt;
    }
    const std::int64_t distance = message.offset - assertion->second.offset;
    const bool workedSince =
        !log.facts.progress.empty() && log.facts.progress.back().quote.line > assertion->second.quote.line;
    if (message.figures != Figures() && (distance < 0 || distance > 1000 || workedSince)) {
        return std::nullopt;
    }
    Suspicion suspicion{Cause::NotOom,
                        "A kernel failed, most often on an index out of range. More memory will not help.",
                        {{"The device reported a fault of its own.", {assertion->second.quote}}}};
    if (const Quote* aftermath = log.sign(Sign::BareFailure)) {
        suspicion.evidence.push_back({"After that every CUDA call fails, whatever its words.", {*aftermath}});
    }
    return suspicion;
}

std::optional<Suspicion> hostMemory(const LogCase& log) {
    if (log.message.allocator == FailureMessage::Allocator::Cpu) {
        return Suspicion{Cause::HostMemory,
                         "The computer ran out of RAM, not of GPU memory.",
                         {{"The CPU's allocator was refused" +
                               (log.requestedBytes > 0 ? " " + formatBytes(log.requestedBytes) : "") + ".",
                           log.message.quotes}}};
    }
    if (log.hasGpuFigures()) {
        return std::nullopt; // Workers are often killed after the GPU's failure.
    }
    struct Kind {
        Sign sign;
        const char* headline;
        const char* evidence;
    };
    for (const auto& [sign, headline, evidence] :
         {Kind{Sign::SharedMemory, "The DataLoader's workers ran out of shared memory. The GPU is not the cause.",
               "Workers hand batches over through /dev/shm, which is only 64 MiB in a default container."},
          Kind{Sign::KilledForMemory, "The computer ran out of RAM, and the system killed a process.",
               "A process was killed, as the kernel and job schedulers do at a memory limit."},
          Kind{Sign::HostAllocation, "The computer ran out of RAM, not of GPU memory.",
               "An allocation of RAM was refused."},
          Kind{Sign::Killed, "A process was killed from outside, most likely for lack of RAM.",
               "A full GPU raises an error, and never kills. The log does not say who sent the signal."}}) {
        if (const Quote* quote = log.sign(sign); quote != nullptr && !(sign == Sign::Killed && log.hasFailure())) {
            return Suspicion{Cause::HostMemory, headline, {{evidence, {*quote}}}};
        }
    }
    return std::nullopt;
}

/// Others hold at least `share` of the GPU, and the request would have fitted without them.
std::optional<Suspicion> heldByOthers(const LogCase& log, double share) {
    const FailureMessage& message = log.message;
    const std::int64_t free = message.figures.freeBytes.value_or(0);
    // A desktop takes a gibibyte or so.
    if (log.foreignBytes < (share < 0.25 ? 6 : 3) * gibibyte / 4 || !log.isShare(log.foreignBytes, share) ||
        log.requestedBytes > free + log.foreignBytes + log.unusedBytes.value_or(0) ||
        (log.requestedBytes > 0 && free > log.requestedBytes + 256 * mebibyte)) {
        return std::nullopt;
    }
    Suspicion suspicion{Cause::OtherProcess,
                        log.isHeldInProcess()
                            ? "Something in your own process, but outside PyTorch's allocator, holds the GPU's memory."
                            : "Other programs hold the GPU's memory.",
                        {{fmt::format("About {} is held by neither PyTorch's allocator nor a usual CUDA context.",
                                      log.withShare(log.foreignBytes)),
                          message.quotes}}};
    std::vector<std::string> others;
    for (const auto& [id, bytes] : message.processes) {
        if (id != log.caller) {
            others.push_back(fmt::format("{} has {}", id, formatBytes(bytes)));
        }
    }
    if (!others.empty()) {
        suspicion.evidence.push_back(
            {fmt::format("Other processes: {}.{}", listed(others),
                         log.caller ? fmt::format(" Process {} is yours, by its size.", *log.caller) : std::string())});
    }
    return suspicion;
}

std::optional<Suspicion> evaluationAccumulates(const LogCase& log) {
    const Quote* joining = log.frame(Sign::JoinsPredictions);
    const Quote* loop = log.frame(Sign::EvaluationLoop);
    // Below the loop, a failure in the model's own forward pass may as well be one large batch.
    const bool inLoopItself =
        loop != nullptr && log.hasFailure() && !log.isBelow(Sign::Forward, Sign::EvaluationLoop) &&
        (loop->text.find("_loop") != std::string::npos || log.isBelow(Sign::Concatenation, Sign::EvaluationLoop));
    if (joining == nullptr && !inLoopItself) {
        return std::nullopt;
    }
    Suspicion suspicion{Cause::EvalAccumulation,
                        "Evaluation keeps every batch's outputs on the GPU, so it grows with the evaluation set.",
                        {{"It failed where the evaluation loop joins the outputs of all batches so far."}}};
    for (const Quote* quote : {loop, joining != nullptr ? joining : log.frame(Sign::Concatenation)}) {
        if (quote != nullptr) {
            suspicion.evidence[0].quotes.push_back(*quote);
        }
    }
    return suspicion;
}

std::optional<Suspicion> hugeAllocation(const LogCase& log) {
    constexpr std::int64_t largeGpu = 20 * gibibyte;
    if (!log.hasGpuFigures() ||
        !(log.capacityBytes ? log.isShare(log.requestedBytes, 0.75) : log.requestedBytes >= largeGpu)) {
        return std::nullopt;
    }
    Suspicion suspicion{Cause::HugeAllocation,
                        "One tensor is about as large as a whole GPU, or larger.",
                        {{fmt::format("A single request asks for {}.{}", log.withShare(log.requestedBytes),
                                      log.capacityBytes ? "" : " The log does not give the GPU's size."),
                          log.message.quotes}}};
    if (log.message.allowedBytes && log.message.allocator == FailureMessage::Allocator::Gpu) {
        suspicion.evidence.push_back({"There is a cap as well, but the request would fail without it."});
    }
    return suspicion;
}

std::optional<Suspicion> memoryCap(const LogCase& log) {
    const FailureMessage& message = log.message;
    const Figures& figures = message.figures;
    if (message.allocator != FailureMessage::Allocator::Gpu || !figures.freeBytes || log.requestedBytes == 0 ||
        log.requestedBytes > *figures.freeBytes) {
        return std::nullopt;
    }
    const std::int64_t held = figures.reservedBytes.value_or(figures.allocatedBytes.value_or(0));
    const bool roomy = *figures.freeBytes - log.requestedBytes >= gibibyte &&
                       log.isShare(*figures.freeBytes - log.requestedBytes, 0.1);
    // The allocator asks the driver for whole segments, of up to 20 MiB.
    const bool passed = held + log.requestedBytes + 20 * mebibyte > message.allowedBytes.value_or(0) ||
                        (roomy && !figures.reservedBytes);
    if (message.allowedBytes && !log.isShare(*message.allowedBytes, 0.99) && passed) {
        return Suspicion{Cause::MemoryCap,
                         "The process has reached a memory fraction that was set for it. The GPU has room.",
                         {{fmt::format("It is allowed {}, and asked for {} on top of {}, while {} was free.",
                                       log.withShare(*message.allowedBytes), formatBytes(log.requestedBytes),
                                       formatBytes(held), formatBytes(*figures.freeBytes)),
                           message.quotes}}};
    }
    if (!message.allowedBytes && roomy) {
        return Suspicion{
            Cause::MemoryCap,
            "The GPU had room, so a limit on the process is the likely cause.",
            {{fmt::format("{} was refused while {} was free. Some versions of PyTorch do not print the cap.",
                          formatBytes(log.requestedBytes), formatBytes(*figures.freeBytes)),
              message.quotes}}};
    }
    return std::nullopt;
}

std::optional<Suspicion> leak(const LogCase& log) {
    const auto verdict = judgeTables(log);
    return verdict && verdict->cause == Cause::Leak ? verdict : std::nullopt;
}

std::optional<Suspicion> imbalance(const LogCase& log) {
    Suspicion suspicion = findUnevenGpus(log).value_or(Suspicion{Cause::DataParallelImbalance});
    if (const Quote* gather = log.frame(Sign::Gather);
        gather != nullptr && (log.hasFailure() || log.failedIn(Sign::Traceback))) {
        suspicion.evidence.push_back(
            {"It failed while DataParallel gathered every GPU's results on the first.", {*gather}});
    }
    suspicion.headline = suspicion.evidence.empty()
                             ? "DataParallel gives each GPU the same share, and one GPU is weaker."
                             : "DataParallel loads the first GPU far more than the others.";
    if (const Quote* warning = log.sign(Sign::WeakGpu)) {
        suspicion.evidence.push_back({"PyTorch warned that the GPUs are unequal.", {*warning}});
    }
    return suspicion.evidence.empty() ? std::nullopt : std::optional(suspicion);
}

std::optional<Suspicion> fragmentation(const LogCase& log) {
    const std::int64_t unused = log.unusedBytes.value_or(0);
    if (!log.isShare(unused, unused >= 4 * gibibyte ? 0.1 : 0.15) ||
        unused + log.message.figures.freeBytes.value_or(0) < log.requestedBytes) {
        return std::nullopt;
    }
    return Suspicion{
        Cause::Fragmentation,
        fragmentationHeadline,
        {{fmt::format("{} is reserved and unallocated{}.", log.withShare(unused),
                      log.requestedBytes > 0 ? ", and the request is for only " + formatBytes(log.requestedBytes) : ""),
          log.message.quotes}}};
}

std::optional<Suspicion> tooLarge(const LogCase& log) {
    const Figures& figures = log.message.figures;
    const std::int64_t allocated = figures.allocatedBytes.value_or(0);
    const std::int64_t context = std::min(gibibyte, log.capacityBytes.value_or(0) / 4);
    if (!log.hasGpuFigures() || allocated == 0 || !log.isShare(allocated + log.requestedBytes + context, 0.8)) {
        return std::nullopt;
    }
    Suspicion suspicion{
        Cause::TooLarge,
        "Live tensors fill the GPU: the job needs more than it has.",
        {{fmt::format("Live tensors take {}{}{}.", log.withShare(allocated),
                      log.requestedBytes > 0 ? ", and " + formatBytes(log.requestedBytes) + " more was asked for" : "",
                      log.unusedBytes ? ". Another " + formatBytes(*log.unusedBytes) + " is reserved and unallocated"
                                      : ""),
          log.message.quotes}}};
    if (figures.totalBytes && allocated > *figures.totalBytes) {
        suspicion.evidence.push_back({"That is more than the GPU has: Windows and WSL drivers spill into RAM first."});
    }
    if (log.caller && log.message.processes.size() == 1) {
        suspicion.evidence.push_back(
            {fmt::format("Process {} is your own, as seen from outside its container.", *log.caller)});
    }
    return suspicion;
}

} // namespace

std::vector<Suspicion> suspicionsOf(const LogCase& log) {
    // Live tensors fill the GPU in a leak, too, so that comes last.
    std::vector<Suspicion> suspicions;
    for (const auto& verdict :
         std::array{notOutOfMemory(log), hostMemory(log), heldByOthers(log, 0.5), evaluationAccumulates(log),
                    hugeAllocation(log), memoryCap(log), leak(log), imbalance(log), heldByOthers(log, 0.25),
                    fragmentation(log), heldByOthers(log, 0.12), findSharedGpu(log), tooLarge(log)}) {
        if (verdict && std::ranges::count(suspicions, verdict->cause, &Suspicion::cause) == 0) {
            suspicions.push_back(*verdict);
        }
    }
    return suspicions;
}

} // namespace headroom
