#include "hardware/device_choice.h"

#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"

#include <algorithm>
#include <utility>

namespace headroom {
namespace {

constexpr int ampere = 8;
constexpr int hopper = 9;

/// Room for what is not a tensor: kernels that load late, the allocator's slack, decoded audio.
std::int64_t lessMargin(std::int64_t freeBytes) {
    return std::max({freeBytes - std::max(512 * mebibyte, freeBytes / 10), freeBytes / 2, std::int64_t{0}});
}

std::int64_t hostRoomFor(const Experiment& experiment) {
    const std::int64_t free = availableHostBytes() - experiment.memory.keepFree.value_or(0);
    return lessMargin(std::min(free, bytesWithinDataLimit().value_or(free)));
}

DeviceChoice withSettings(DeviceChoice choice, const Experiment& experiment) {
    if (experiment.train.precision != Precision::Auto) {
        choice.precision = nameOf(experiment.train.precision);
    }
    const std::vector<std::int64_t>& budgets = experiment.device.budgets;
    choice.budgetBytes = budgets.empty() ? experiment.memory.budget.value_or(choice.roomBytes) : budgets.front();
    choice.microBatchFrames = experiment.memory.microBatchFrames.value_or(choice.microBatchFrames);
    choice.keepFreeBytes = experiment.memory.keepFree.value_or(0);
    choice.hostBudgetBytes = experiment.memory.hostBudget;
    choice.stateFolder = cacheFolderOf(experiment.memory);
    choice.diskRoomBytes = freeDiskBytes(choice.stateFolder);
    choice.threads = experiment.device.threads.value_or(usableCores());
    if (experiment.device.tf32 && !choice.tf32) {
        choice.fallbacks.push_back(
            fmt::format("device.tf32 has no effect on {}. It needs an Ampere or newer GPU.", choice.name));
    }
    return choice;
}

} // namespace

void DeviceChoice::warnOfFallbacks(std::vector<Notice>& notices) const {
    for (const std::string& fallback : fallbacks) {
        notices.push_back({fallback, true});
    }
}

DeviceChoice choiceOfCpu(const Experiment& experiment) {
    const std::int64_t room = hostRoomFor(experiment);
    return withSettings({.device = "cpu",
                         .name = cpuName(),
                         .precision = cpuHasFastBf16() ? "bf16" : "fp32",
                         .microBatchFrames = 2000,
                         .roomBytes = room,
                         .hostRoomBytes = room},
                        experiment);
}

DeviceChoice choiceOfGpu(const Experiment& experiment, const std::string& device, const Gpu& gpu,
                         std::optional<std::int64_t> freeBytes) {
    if (gpu.major < ampere && experiment.train.precision == Precision::Bf16) {
        refuse(R"(train.precision is "bf16", which {} lacks. Use "fp16" or "auto".)", gpu.name);
    }
    // A context grows with the GPU's number of processors.
    const std::int64_t usualContext = (gpu.processors > 100 ? 600 : 400) * mebibyte;
    const std::int64_t unheld = gpu.totalBytes - gpu.otherProgramsBytes;
    const std::int64_t free = freeBytes.value_or(unheld - usualContext);
    // cuBLAS and cuBLASLt each keep a workspace for the thread that runs forward, and for the one that runs backward.
    const std::int64_t workspace = gpu.major == hopper ? 32 * mebibyte : 8320 * kibibyte;
    const char* half = gpu.major >= ampere ? "bf16" : "fp16";
    return withSettings({.device = device,
                         .name = gpu.name,
                         .precision = half,
                         .microBatchFrames = 16000,
                         .halfPrecision = half,
                         .roomBytes = lessMargin(free),
                         .hostRoomBytes = hostRoomFor(experiment),
                         .libraryBytes = 2 * (workspace + mebibyte),
                         .totalBytes = gpu.totalBytes,
                         .contextBytes = std::max<std::int64_t>(unheld - free, 0),
                         .otherProgramsBytes = gpu.otherProgramsBytes,
                         .processors = gpu.processors,
                         .tf32 = experiment.device.tf32 && gpu.major >= ampere,
                         .fastPaths = experiment.device.fastPaths ? FastPaths::all(gpu.major >= ampere) : FastPaths(),
                         .rates = ratesOf(gpu)},
                        experiment);
}

DeviceChoice expectedDevice(const Experiment& experiment, const std::optional<Gpu>& gpu) {
    const std::string& use = experiment.device.use.front();
    if (gpu) {
        DeviceChoice choice = choiceOfGpu(experiment, "cuda:0", *gpu);
        choice.budgetBytes = std::min(choice.budgetBytes, choice.roomBytes);
        // The GPU may be another machine's, whose RAM can be stated.
        choice.hostRoomBytes = std::max(choice.hostRoomBytes, 2 * choice.hostBudgetBytes.value_or(0));
        return choice;
    }
    const std::vector<Gpu> gpus = use == "cpu" ? std::vector<Gpu>() : installedGpus();
    if (use == "cpu" || (use == "auto" && gpus.empty())) {
        return choiceOfCpu(experiment);
    }
    const std::string device = use == "auto" ? "cuda:0" : use;
    if (gpuIndexOf(device) < gpus.size()) {
        return choiceOfGpu(experiment, device, gpus[gpuIndexOf(device)]);
    }
    const auto& budget = experiment.memory.budget;
    const std::int64_t size = budget ? (*budget + *budget / 8) / gibibyte + 2 : 16;
    return choiceOfGpu(experiment, device, {"an assumed GPU, as this machine lacks it", size * gibibyte});
}

std::vector<DeviceChoice> expectedDevices(const Experiment& experiment, const std::optional<Gpu>& gpu) {
    const std::vector<std::string>& use = experiment.device.use;
    if (use.size() == 1) {
        return {expectedDevice(experiment, gpu)};
    }
    std::vector<DeviceChoice> devices;
    std::vector<std::string> gpus;
    for (int rank = 0; rank < std::ssize(use); ++rank) {
        DeviceChoice& device = devices.emplace_back(
            expectedDevice(onOneDevice(experiment, use[rank], rank, static_cast<int>(use.size())), gpu));
        device.device = gpu ? fmt::format("cuda:{}", rank) : device.device;
        gpus.push_back(device.device);
    }
    shareMachines(devices, gpus, std::vector(use.size(), usableCores()), experiment);
    return devices;
}

Experiment onOneDevice(Experiment experiment, const std::string& device, int rank, int ranks) {
    if (const auto budgets = std::exchange(experiment.device.budgets, {}); !budgets.empty()) {
        if (std::ssize(budgets) != ranks) {
            refuse("device.budgets has {} for {}. Give one for each, or clear it (--set device.budgets=), so that "
                   "memory.budget holds for all.",
                   counted(budgets.size(), "budget"), counted(static_cast<std::size_t>(ranks), "device"));
        }
        experiment.memory.budget = budgets[rank];
    }
    experiment.device.use = {device};
    return experiment;
}

void shareMachines(std::vector<DeviceChoice>& devices, const std::vector<std::string>& gpus,
                   const std::vector<std::int64_t>& cores, const Experiment& experiment) {
    const bool agree =
        std::ranges::count(devices, devices.front().precision, &DeviceChoice::precision) == std::ssize(devices);
    for (std::size_t rank = 0; rank < devices.size(); ++rank) {
        DeviceChoice& device = devices[rank];
        const std::int64_t neighbours = std::ranges::count(devices, device.host, &DeviceChoice::host);
        const bool takesAll = device.budgetBytes == device.roomBytes;
        device.hostRoomBytes /= neighbours;
        device.diskRoomBytes /= neighbours;
        device.roomBytes /= device.isCpu() ? neighbours : std::ranges::count(gpus, gpus[rank]);
        device.budgetBytes = takesAll ? device.roomBytes : device.budgetBytes;
        if (!experiment.device.threads) {
            device.threads = std::clamp<std::int64_t>(cores[rank] / neighbours, 1, device.threads);
        }
        if (!agree) {
            device.precision = device.isCpu() ? "fp32" : "fp16";
        }
    }
}

std::filesystem::path cacheFolderOf(const MemorySettings& settings) {
    return settings.cacheFolder.empty() ? ownCacheFolder() / "frozen" : std::filesystem::path(settings.cacheFolder);
}

std::size_t gpuIndexOf(const std::string& device) {
    return static_cast<std::size_t>(parseInteger(device.substr(device.find(':') + 1)).value_or(0));
}

} // namespace headroom
