#include "base/format.h"
#include "base/units.h"
#include "memory/doctor/log_case.h"

#include <algorithm>

namespace headroom {

std::optional<Suspicion> findUnevenGpus(const LogCase& log) {
    std::map<std::int64_t, std::vector<GpuUse>> byProcess;
    for (const GpuUse& use : log.facts.processes) {
        byProcess[use.process].push_back(use);
    }
    for (auto& [process, uses] : byProcess) {
        std::ranges::sort(uses, {}, &GpuUse::gpu);
        if (uses.size() < 2) {
            continue;
        }
        const GpuUse& first = uses.front();
        const GpuUse next = *std::ranges::max_element(uses.begin() + 1, uses.end(), {}, &GpuUse::bytes);
        // A process that only has a context on the other GPUs does no work there. The failure must be on the full GPU.
        const bool working = next.bytes > 3 * gibibyte / 2 || next.bytes > first.bytes / 4;
        const auto failed = log.message.figures.device;
        if (working && 2 * first.bytes >= 3 * next.bytes && (!failed || failed == 0 || failed == first.gpu)) {
            return Suspicion{
                Cause::DataParallelImbalance,
                {},
                {{fmt::format("One process spans {} GPUs, with {} on the first and at most {} on the others.",
                              uses.size(), formatBytes(first.bytes), formatBytes(next.bytes)),
                  {first.quote, next.quote}}}};
        }
    }
    return std::nullopt;
}

std::optional<Suspicion> findSharedGpu(const LogCase& log) {
    // nvidia-smi ran at another time, so it decides only where the message cannot.
    const Figures& figures = log.message.figures;
    if (figures.totalBytes && figures.freeBytes && figures.allocatedBytes) {
        return std::nullopt;
    }
    std::map<std::int64_t, std::vector<GpuUse>> byGpu;
    for (const GpuUse& use : log.facts.processes) {
        byGpu[use.gpu].push_back(use);
    }
    for (auto& [gpu, uses] : byGpu) {
        std::ranges::sort(uses, std::greater(), &GpuUse::bytes);
        Evidence evidence;
        std::int64_t beside = -uses.front().bytes;
        for (const GpuUse& use : uses) {
            beside += use.bytes;
            if (evidence.quotes.size() < 4) {
                evidence.quotes.push_back(use.quote);
            }
        }
        const auto own = std::ranges::find(log.facts.gpus, gpu, &GpuUse::gpu);
        const bool crowded =
            own == log.facts.gpus.end() || (own->bytes > own->totalBytes / 2 && beside > own->totalBytes / 8);
        if (beside >= 2 * gibibyte && crowded && figures.device.value_or(gpu) == gpu) {
            evidence.text = fmt::format("{} processes share GPU {}. Beside the largest, they hold {}.", uses.size(),
                                        gpu, formatBytes(beside));
            return Suspicion{Cause::OtherProcess, "Several programs share the GPU.", {evidence}};
        }
    }
    // With no figures at all the process could not even start, so whatever fills the GPU is another's.
    const auto full = [](const GpuUse& gpu) { return gpu.bytes > gpu.totalBytes - gpu.totalBytes / 10; };
    const auto first = log.facts.gpus.begin();
    if (log.shows(Sign::BareFailure) && !log.hasGpuFigures() && !log.facts.gpus.empty() &&
        (log.shows(Sign::ChosenGpus) ? std::ranges::all_of(log.facts.gpus, full) : full(*first))) {
        return Suspicion{Cause::OtherProcess,
                         "The GPU is most likely filled by another program, or by an earlier run that is still alive.",
                         {{"CUDA itself found no room, before PyTorch's allocator had any figures to give.",
                           {*log.sign(Sign::BareFailure)}},
                          {fmt::format("GPU {} has {} of {} in use.", first->gpu, formatBytes(first->bytes),
                                       formatBytes(first->totalBytes)),
                           {first->quote}}}};
    }
    return std::nullopt;
}

} // namespace headroom
