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
    // The sizes are about those that CUDA sees, which are a little under those on the box.
    static const std::vector<Gpu> gpus{
        {"GTX 1650 4 GB", 3900 * mebibyte, 7, 14},      {"RTX 2060 6 GB", 5780 * mebibyte, 7, 30},
        {"RTX 4060 8 GB", 7800 * mebibyte, 8, 24},      {"RTX 3080 10 GB", 9870 * mebibyte, 8, 68},
        {"GTX 1080 Ti 11 GB", 11160 * mebibyte, 6, 28}, {"RTX 2080 Ti 11 GB", 10820 * mebibyte, 7, 68},
        {"RTX 3060 12 GB", 11900 * mebibyte, 8, 28},    {"RTX 4070 12 GB", 11880 * mebibyte, 8, 46},
        {"T4 16 GB", 14910 * mebibyte, 7, 40},          {"V100 16 GB", 16140 * mebibyte, 7, 80},
        {"L4 24 GB", 22560 * mebibyte, 8, 58},          {"RTX 3090 24 GB", 24100 * mebibyte, 8, 82},
        {"RTX 4090 24 GB", 24080 * mebibyte, 8, 128},   {"RTX 5090 32 GB", 32100 * mebibyte, 12, 170},
        {"A100 40 GB", 40440 * mebibyte, 8, 108},       {"RTX A6000 48 GB", 48560 * mebibyte, 8, 84},
        {"A100 80 GB", 81150 * mebibyte, 8, 108},       {"H100 80 GB", 81080 * mebibyte, 9, 132}};
    return gpus;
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
