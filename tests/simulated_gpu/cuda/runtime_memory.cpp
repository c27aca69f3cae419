// The CUDA runtime: memory and copies.

#include "cuda/context.h"
#include "cuda/machine.h"
#include "cuda/memory.h"
#include "cuda/operator_scope.h"
#include "cuda/settings.h"
#include "cuda/streams.h"

#include <cuda_runtime_api.h>

#include <cstdlib>
#include <cstring>

using namespace simulated_gpu;

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
    const cudaError_t error = enter(Call::Other, "cudaMemGetInfo");
    if (error == cudaSuccess) {
        *free = freeBytesOf(gpuOf(currentDevice()));
        *total = settings().model.totalBytes;
    }
    return error;
}

cudaError_t cudaMalloc(void** start, std::size_t bytes) {
    if (const cudaError_t error = enter(Call::Other, "cudaMalloc " + std::to_string(bytes)); error != cudaSuccess) {
        return error;
    }
    if (!claimMemory(currentDevice(), bytes)) {
        return report(cudaErrorMemoryAllocation);
    }
    *start = reserveAddresses(bytes);
    mapDeviceMemory(*start, bytes, currentDevice());
    return cudaSuccess;
}

cudaError_t cudaFree(void* start) {
    const auto mapping = deviceMappingAt(start);
    const cudaError_t error = enter(mapping ? Call::Wait : Call::Other, "cudaFree");
    if (error == cudaSuccess && mapping) {
        waitForAllStreams();
        unmapDeviceMemory(start, mapping->bytes);
        freeAddresses(start, mapping->bytes);
        releaseMemory(mapping->device, mapping->bytes);
    }
    return error;
}

cudaError_t cudaHostAlloc(void** start, std::size_t bytes, unsigned) {
    if (const cudaError_t error = enter(Call::Other, "cudaHostAlloc " + std::to_string(bytes)); error != cudaSuccess) {
        return error;
    }
    if (::posix_memalign(start, 4096, bytes) != 0) {
        return report(cudaErrorMemoryAllocation);
    }
    addPinnedMemory(*start, bytes);
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void* start) {
    const cudaError_t error = enter(Call::Wait, "cudaFreeHost");
    if (error == cudaSuccess) {
        waitForAllStreams();
        removePinnedMemory(start);
        std::free(start);
    }
    return error;
}

cudaError_t cudaHostRegister(void* start, std::size_t bytes, unsigned) {
    const cudaError_t error = enter(Call::Other, "cudaHostRegister " + std::to_string(bytes));
    if (error == cudaSuccess) {
        addPinnedMemory(start, bytes);
    }
    return error;
}

cudaError_t cudaHostUnregister(void* start) {
    const cudaError_t error = enter(Call::Wait, "cudaHostUnregister");
    if (error == cudaSuccess) {
        waitForAllStreams();
        removePinnedMemory(start);
    }
    return error;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
    const auto mapping = deviceMappingAt(address);
    *attributes = {};
    attributes->device = mapping ? mapping->device : currentDevice();
    attributes->type = mapping             ? cudaMemoryTypeDevice
                       : isPinned(address) ? cudaMemoryTypeHost
                                           : cudaMemoryTypeUnregistered;
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
    return copyMemory(to, from, bytes, stream);
}

cudaError_t cudaMemcpyPeerAsync(void* to, int, const void* from, int, std::size_t bytes, cudaStream_t) {
    return copyMemory(to, from, bytes);
}

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind) {
    const cudaError_t error = copyMemory(to, from, bytes);
    return error == cudaSuccess ? cudaStreamSynchronize(nullptr) : error;
}

cudaError_t cudaMemsetAsync(void* start, int value, std::size_t bytes, cudaStream_t) {
    const cudaError_t error = enter(Call::Launch, "cudaMemsetAsync");
    if (error == cudaSuccess && hasValues()) {
        std::memset(start, value, bytes);
    }
    return error;
}
