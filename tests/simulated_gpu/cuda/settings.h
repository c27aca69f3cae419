#pragma once

// The options of the script `run`, which reach every process as variables of its environment.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace simulated_gpu {

constexpr std::int64_t mebibyte = 1 << 20;
constexpr int mostGpus = 8;

struct GpuModel {
    const char* option;
    const char* name;
    int major;
    int minor;
    int multiprocessors;
    int threadsPerMultiprocessor;
    int sharedBytesPerBlock;
    std::int64_t totalBytes;
    std::int64_t contextBytes; ///< Measured on the H100, and estimated for the others.
};

/// A call's number, and what goes with it.
struct Trigger {
    std::int64_t call;
    std::int64_t value;
};

struct Settings {
    GpuModel model;
    int count;
    std::vector<int> visible; ///< The machine's number of each GPU that CUDA_VISIBLE_DEVICES leaves.
    std::optional<std::int64_t> valuesUpToBytes;
    std::string log;
    std::optional<Trigger> fault;
    std::optional<Trigger> thief;
    bool reverseThreads;
    std::string machine;
};

const Settings& settings();

/// For what the simulator cannot do, which must not pass for a fault of the program's.
[[noreturn]] void giveUp(const std::string& why);

} // namespace simulated_gpu
