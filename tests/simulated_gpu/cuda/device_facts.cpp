#include "cuda/device_facts.h"

#include "cuda/settings.h"

#include <cuda.h>

#include <climits>
#include <cstdio>

namespace simulated_gpu {

cudaDeviceProp propertiesOf(int gpu) {
    const GpuModel& model = settings().model;
    cudaDeviceProp facts{};
    std::snprintf(facts.name, sizeof(facts.name), "%s", model.name);
    facts.uuid.bytes[0] = static_cast<char>(gpu + 1);
    facts.pciBusID = gpu + 1;
    facts.major = model.major;
    facts.minor = model.minor;
    facts.totalGlobalMem = model.totalBytes;
    facts.multiProcessorCount = model.multiprocessors;
    facts.maxThreadsPerMultiProcessor = model.threadsPerMultiprocessor;
    facts.maxBlocksPerMultiProcessor = model.threadsPerMultiprocessor == 2048 ? 32 : 16;
    facts.sharedMemPerBlockOptin = facts.sharedMemPerMultiprocessor = model.sharedBytesPerBlock;
    facts.sharedMemPerBlock = 49152;
    facts.regsPerBlock = facts.regsPerMultiprocessor = 65536;
    facts.warpSize = 32;
    facts.maxThreadsPerBlock = facts.maxThreadsDim[0] = facts.maxThreadsDim[1] = 1024;
    facts.maxThreadsDim[2] = 64;
    facts.maxGridSize[0] = INT_MAX;
    facts.maxGridSize[1] = facts.maxGridSize[2] = 65535;
    facts.unifiedAddressing = 1;
    return facts;
}

int attributeOf(int attribute) {
    static const cudaDeviceProp facts = propertiesOf(0);
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return facts.major;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return facts.minor;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return facts.multiProcessorCount;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
        return facts.maxThreadsPerMultiProcessor;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return facts.maxThreadsPerBlock;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
        return facts.maxGridSize[0];
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
        return facts.warpSize;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
        return static_cast<int>(facts.sharedMemPerBlock);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
        return static_cast<int>(facts.sharedMemPerBlockOptin);
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
        return 1;
    default:
        return 0;
    }
}

std::string busIdOf(int gpu) {
    return "0000:0" + std::to_string(gpu + 1) + ":00.0";
}

bool fitsDevice(dim3 grid, dim3 block, std::size_t sharedBytes) {
    const std::uint64_t threads = std::uint64_t{block.x} * block.y * block.z;
    return grid.x > 0 && grid.y > 0 && grid.z > 0 && grid.x <= INT_MAX && grid.y <= 65535 && grid.z <= 65535 &&
           threads > 0 && threads <= 1024 && block.z <= 64 &&
           sharedBytes <= static_cast<std::size_t>(settings().model.sharedBytesPerBlock);
}

} // namespace simulated_gpu
