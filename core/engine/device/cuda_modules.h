#pragma once

// What needs CUDA's own headers and libraries is in modules beside the engine, so that one engine serves every build of
// LibTorch. core/cuda has their sources.

#include <cstdint>

namespace headroom {

struct AllocatorEvent {
    enum class Kind { Allocated, Freed, Failed } kind;
    int gpu;
    std::uintptr_t address;
    std::int64_t bytes;
};

/// Null if the module is missing, or does not load with this LibTorch.
void* findInCudaModule(const char* module, const char* function);

} // namespace headroom

/// From now on, for as long as the process lives. The allocator calls `hear` under its own lock.
extern "C" void headroomFollowAllocator(void (*hear)(const headroom::AllocatorEvent&));
