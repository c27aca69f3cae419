#include "device/cuda_events.h"

#ifdef HEADROOM_CUDA_HEADERS
#include "forecast/device_choice.h"

#include <c10/cuda/CUDACachingAllocator.h>
#endif

namespace headroom {

#ifdef HEADROOM_CUDA_HEADERS
namespace {

struct CudaFollower {
    std::mutex mutex;
    int index = -1;
    Inventory* inventory = nullptr;

    /// The allocator calls this under its own lock, so it must not call the allocator.
    void hear(const c10::cuda::CUDACachingAllocator::TraceEntry& entry) {
        using Entry = c10::cuda::CUDACachingAllocator::TraceEntry;
        const std::scoped_lock lock(mutex);
        if (inventory == nullptr || entry.device_ != index) {
            return;
        }
        const auto bytes = static_cast<std::int64_t>(entry.size_);
        if (entry.action_ == Entry::ALLOC) {
            inventory->add(entry.addr_, (bytes + cudaBlockGranule - 1) / cudaBlockGranule * cudaBlockGranule);
        } else if (entry.action_ == Entry::FREE_REQUESTED) {
            inventory->remove(entry.addr_);
        } else if (entry.action_ == Entry::OOM) {
            inventory->noteFailure(bytes);
        }
    }
};

} // namespace

void followCudaAllocator(int index, Inventory* inventory) {
    // A tracker cannot be taken off again, so there is one, which lives as long as the process.
    static CudaFollower* const follower = [] {
        auto* made = new CudaFollower;
        try {
            c10::cuda::CUDACachingAllocator::attachAllocatorTraceTracker(
                [made](const auto& entry) { made->hear(entry); });
        } catch (const c10::Error&) { // The cudaMallocAsync backend takes none.
        }
        return made;
    }();
    const std::scoped_lock lock(follower->mutex);
    follower->index = index;
    follower->inventory = inventory;
}
#else
void followCudaAllocator(int /*index*/, Inventory* /*inventory*/) {}
#endif

} // namespace headroom
