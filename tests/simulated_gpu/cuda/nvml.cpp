// NVML, whose header is not among those that come with LibTorch. Its GPUs have the machine's numbers.

#include "cuda/device_facts.h"
#include "cuda/machine.h"
#include "cuda/settings.h"

#include <algorithm>
#include <array>
#include <utility>

using namespace simulated_gpu;

namespace {

enum NvmlStatus { NvmlSuccess = 0, NvmlNotSupported = 3, NvmlNotFound = 6, NvmlInsufficientSize = 7 };

struct NvmlProcessV1 {
    unsigned id;
    std::uint64_t bytes;
};

struct NvmlProcess {
    unsigned id;
    std::uint64_t bytes;
    unsigned gpuInstance;
    unsigned computeInstance;
};

struct NvmlMemory {
    unsigned version;
    std::uint64_t total;
    std::uint64_t reserved;
    std::uint64_t free;
    std::uint64_t used;
};

/// A handle points at its GPU's number.
constexpr std::array<int, mostGpus> nvmlHandles{0, 1, 2, 3, 4, 5, 6, 7};

template <typename Process>
NvmlStatus listProcesses(const int* gpu, unsigned* count, Process* processes) {
    const std::vector<Holder> holders = holdersOf(*gpu);
    if (std::exchange(*count, holders.size()) < holders.size()) {
        return NvmlInsufficientSize;
    }
    std::ranges::transform(holders, processes, [](const Holder& holder) {
        return Process{static_cast<unsigned>(holder.process), static_cast<std::uint64_t>(holder.bytes)};
    });
    return NvmlSuccess;
}

} // namespace

extern "C" {

int nvmlInit_v2() {
    return NvmlSuccess;
}

int nvmlInit() {
    return NvmlSuccess;
}

int nvmlSystemGetCudaDriverVersion_v2(int* version) {
    *version = cudaVersion;
    return NvmlSuccess;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
    *count = settings().count;
    return NvmlSuccess;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* id, const int** handle) {
    for (int gpu = 0; gpu < settings().count; ++gpu) {
        if (std::string_view(id).ends_with(busIdOf(gpu))) { // The domain may have four digits or eight.
            *handle = &nvmlHandles.at(gpu);
            return NvmlSuccess;
        }
    }
    return NvmlNotFound;
}

int nvmlDeviceGetMemoryInfo_v2(const int* gpu, NvmlMemory* memory) {
    memory->total = settings().model.totalBytes;
    memory->reserved = 0;
    memory->free = freeBytesOf(*gpu);
    memory->used = memory->total - memory->free;
    return NvmlSuccess;
}

int nvmlDeviceGetComputeRunningProcesses(const int* gpu, unsigned* count, void* processes) {
    return listProcesses(gpu, count, static_cast<NvmlProcessV1*>(processes));
}

int nvmlDeviceGetComputeRunningProcesses_v3(const int* gpu, unsigned* count, void* processes) {
    return listProcesses(gpu, count, static_cast<NvmlProcess*>(processes));
}

// LibTorch insists that these exist.
int nvmlDeviceGetNvLinkRemoteDeviceType() {
    return NvmlNotSupported;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2() {
    return NvmlNotSupported;
}

int nvmlDeviceGetGpuFabricInfoV() {
    return NvmlNotSupported;
}

} // extern "C"
