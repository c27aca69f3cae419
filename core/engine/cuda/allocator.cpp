#include "engine/device/cuda_modules.h"

#include <c10/cuda/CUDACachingAllocator.h>

extern "C" void headroomFollowAllocator(void (*hear)(const headroom::AllocatorEvent&)) {
    using Entry = c10::cuda::CUDACachingAllocator::TraceEntry;
    using enum headroom::AllocatorEvent::Kind;
    try {
        c10::cuda::CUDACachingAllocator::attachAllocatorTraceTracker([hear](const Entry& entry) {
            for (const auto& [action, kind] :
                 {std::pair{Entry::ALLOC, Allocated}, {Entry::FREE_REQUESTED, Freed}, {Entry::OOM, Failed}}) {
                if (entry.action_ == action) {
                    hear({kind, entry.device_, entry.addr_, static_cast<std::int64_t>(entry.size_)});
                }
            }
        });
    } catch (const c10::Error&) { // The cudaMallocAsync backend takes no tracker.
    }
}
