#include "hardware/gpus.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "base/vendor_library.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <regex>
#include <span>

namespace headroom {
namespace {

struct Preset {
    const char* model;
    int gigabytes;          ///< On the box.
    std::int64_t mebibytes; ///< About what CUDA sees.
    int major;
    int processors;
    double half; ///< This and the rest are as in GpuRates.
    double single;
    double memory;
    double bus;

    [[nodiscard]] std::string name() const { return fmt::format("{} {} GB", model, gigabytes); }
};

constexpr std::array presets{Preset{"GTX 1650", 4, 3900, 7, 14, 3, 3, 128, 15.8},
                             Preset{"RTX 2060", 6, 5780, 7, 30, 25.8, 6.5, 336, 15.8},
                             Preset{"RTX 3070", 8, 7840, 8, 46, 40.6, 20.3, 448, 31.5},
                             Preset{"RTX 4060", 8, 7800, 8, 24, 30.2, 15.1, 272, 15.8},
                             Preset{"RTX 3080", 10, 9870, 8, 68, 59.5, 29.8, 760, 31.5},
                             Preset{"GTX 1080 Ti", 11, 11160, 6, 28, 11.3, 11.3, 484, 15.8},
                             Preset{"RTX 2080 Ti", 11, 10820, 7, 68, 53.8, 13.4, 616, 15.8},
                             Preset{"RTX 3060", 12, 11900, 8, 28, 25.5, 12.7, 360, 31.5},
                             Preset{"RTX 4070", 12, 11880, 8, 46, 58.3, 29.1, 504, 31.5},
                             Preset{"T4", 16, 14910, 7, 40, 65, 8.1, 320, 15.8},
                             Preset{"V100", 16, 16140, 7, 80, 112, 14, 900, 15.8},
                             Preset{"RTX 4080", 16, 15940, 8, 76, 97.5, 48.7, 717, 31.5},
                             Preset{"L4", 24, 22560, 8, 58, 121, 30.3, 300, 31.5},
                             Preset{"RTX 3090", 24, 24100, 8, 82, 71, 35.6, 936, 31.5},
                             Preset{"RTX 4090", 24, 24080, 8, 128, 165.2, 82.6, 1008, 31.5},
                             Preset{"RTX 5090", 32, 32100, 12, 170, 209.5, 104.8, 1792, 63},
                             Preset{"A100", 40, 40440, 8, 108, 312, 19.5, 1555, 31.5},
                             Preset{"RTX A6000", 48, 48560, 8, 84, 154.8, 38.7, 768, 31.5},
                             Preset{"A100", 80, 81150, 8, 108, 312, 19.5, 2039, 31.5},
                             Preset{"H100", 80, 81080, 9, 132, 989, 67, 3350, 63},
                             Preset{"H200", 141, 143160, 9, 132, 989, 67, 4800, 63}};

const VendorLibrary& managementLibrary() {
    static const VendorLibrary management("libnvidia-ml.so.1");
    return management;
}

std::string lettersAndDigits(const std::string& text) {
    std::string kept = lowerCase(text);
    std::erase_if(kept, [](char letter) { return !isAlphanumeric(letter); });
    return kept;
}

} // namespace

std::string busIdOf(std::size_t index) {
    int handle = 0;
    std::array<char, 32> id{};
    const bool found = cudaDriver().call("cuInit", 0U) &&
                       cudaDriver().call("cuDeviceGet", &handle, static_cast<int>(index)) &&
                       cudaDriver().call("cuDeviceGetPCIBusId", id.data(), static_cast<int>(id.size()) - 1, handle);
    return found ? id.data() : "";
}

GpuUsers::GpuUsers(std::size_t index) {
    static const bool started = managementLibrary().call("nvmlInit_v2");
    if (started && !managementLibrary().call("nvmlDeviceGetHandleByPciBusId_v2", busIdOf(index).c_str(), &gpu_)) {
        gpu_ = nullptr;
    }
}

std::vector<ProgramUse> GpuUsers::all() const {
    struct Process { // nvmlProcessInfo_v2_t
        unsigned id;
        std::uint64_t bytes;
        unsigned gpuInstance, computeInstance;
    };
    std::array<Process, 256> processes{};
    unsigned count = processes.size();
    std::vector<ProgramUse> programs;
    if (gpu_ != nullptr &&
        managementLibrary().call("nvmlDeviceGetComputeRunningProcesses_v3", gpu_, &count, processes.data())) {
        for (const Process& process : std::span(processes).first(std::min<std::size_t>(count, processes.size()))) {
            // A size that is not known has every bit set.
            programs.push_back({process.id, std::max<std::int64_t>(static_cast<std::int64_t>(process.bytes), 0)});
        }
    }
    return programs;
}

std::vector<ProgramUse> GpuUsers::others(std::int64_t ownBytes) const {
    std::vector<ProgramUse> programs = all();
    if (std::erase_if(programs, [](const ProgramUse& program) { return program.id == ::getpid(); }) == 0 &&
        !programs.empty()) {
        programs.erase(std::ranges::min_element(
            programs, {}, [&](const ProgramUse& program) { return std::abs(program.bytes - ownBytes); }));
        for (ProgramUse& program : programs) {
            program.isVisible = false;
        }
    }
    std::ranges::sort(programs, std::greater(), &ProgramUse::bytes);
    return programs;
}

std::int64_t GpuUsers::heldByOthers() const {
    struct Memory { // nvmlMemory_v2_t
        unsigned version = sizeof(Memory) | 2U << 24U;
        std::uint64_t total = 0, reserved = 0, free = 0, used = 0;
    } memory;
    if (gpu_ == nullptr || !managementLibrary().call("nvmlDeviceGetMemoryInfo_v2", gpu_, &memory)) {
        return 0;
    }
    auto used = static_cast<std::int64_t>(memory.used);
    for (const ProgramUse& program : all()) {
        used -= program.id == ::getpid() && program.bytes <= used ? program.bytes : 0;
    }
    return used;
}

std::vector<Gpu> installedGpus() {
    constexpr int computeCapabilityMajor = 75; // CU_DEVICE_ATTRIBUTE_...
    constexpr int computeCapabilityMinor = 76;
    constexpr int multiprocessorCount = 16;
    constexpr int virtualMemoryManagementSupported = 102;
    const VendorLibrary& driver = cudaDriver();
    int count = 0;
    if (!driver.call("cuInit", 0U) || !driver.call("cuDeviceGetCount", &count)) {
        return {};
    }
    std::vector<Gpu> gpus;
    for (int index = 0; index < count; ++index) {
        int handle = 0;
        int mapsMemory = 0;
        std::size_t total = 0;
        std::array<char, 256> name{};
        Gpu gpu;
        driver.call("cuDeviceGet", &handle, index);
        driver.call("cuDeviceGetName", name.data(), static_cast<int>(name.size()) - 1, handle);
        driver.call("cuDeviceTotalMem_v2", &total, handle);
        driver.call("cuDeviceGetAttribute", &gpu.major, computeCapabilityMajor, handle);
        driver.call("cuDeviceGetAttribute", &gpu.minor, computeCapabilityMinor, handle);
        driver.call("cuDeviceGetAttribute", &gpu.processors, multiprocessorCount, handle);
        driver.call("cuDeviceGetAttribute", &mapsMemory, virtualMemoryManagementSupported, handle);
        gpus.push_back({name.data(), static_cast<std::int64_t>(total), gpu.major, gpu.processors,
                        GpuUsers(static_cast<std::size_t>(index)).heldByOthers(), mapsMemory != 0, gpu.minor});
    }
    return gpus;
}

const std::vector<Gpu>& presetGpus() {
    static const std::vector<Gpu> gpus = [] {
        std::vector<Gpu> all;
        all.reserve(presets.size());
        for (const Preset& preset : presets) {
            all.push_back({preset.name(), preset.mebibytes * mebibyte, preset.major, preset.processors});
        }
        return all;
    }();
    return gpus;
}

GpuRates ratesOf(const Gpu& gpu) {
    const std::string name = gpu.name + " ";
    const Preset& nearest = *std::ranges::min_element(presets, {}, [&](const Preset& preset) {
        const bool isNamed = name.find(preset.model + std::string(" ")) != std::string::npos ||
                             name.find(preset.model + std::string("-")) != std::string::npos;
        return std::tuple(!isNamed, !isNamed && (preset.major >= 8) != (gpu.major >= 8),
                          std::abs(preset.mebibytes * mebibyte - gpu.totalBytes));
    });
    return {nearest.half, nearest.single, nearest.memory, nearest.bus, nearest.name()};
}

Gpu gpuNamed(const std::string& name) {
    const std::string wanted = lettersAndDigits(name);
    const bool hasUnit = wanted.ends_with('b') || wanted.ends_with('g');
    if (const auto size = parseBytes(name); size && hasUnit && *size > 0) {
        return {"a GPU of " + formatBytes(*size), *size};
    }
    std::vector<std::string> names;
    std::vector<std::string> matching;
    Gpu found;
    for (const Gpu& gpu : presetGpus()) {
        names.push_back(gpu.name);
        if (lettersAndDigits(gpu.name).find(wanted) != std::string::npos) {
            matching.push_back(gpu.name);
            found = gpu;
        }
    }
    static const std::regex withSize(R"(.{1,60}[ -](\d{1,3}) ?gi?b?)", std::regex::icase);
    if (std::smatch match; matching.empty() && std::regex_match(name, match, withSize) && std::stoi(match[1]) > 0) {
        return {name,
                std::stoi(match[1]) * gibibyte * 95 / 100}; // As in the presets, CUDA sees less than the box says.
    }
    if (matching.size() != 1) {
        refuse(R"(The GPU "{}" is {}. Give a size such as 16GiB, or one of: {}.)", name,
               matching.empty() ? "not known" : "ambiguous", listed(matching.empty() ? names : matching, names.size()));
    }
    return found;
}

} // namespace headroom
