#include "engine/device/cuda_events.h"

#include "base/units.h"
#include "engine/device/cuda_modules.h"
#include "hardware/device_choice.h"

namespace headroom {
namespace {

struct CudaFollower {
    std::mutex mutex;
    int index = -1;
    Inventory* inventory = nullptr;
};

/// A tracker cannot be taken off again, so there is one, which is never destroyed.
CudaFollower& cudaFollower() {
    static auto* const follower = new CudaFollower;
    return *follower;
}

void hearAllocator(const AllocatorEvent& event) {
    CudaFollower& follower = cudaFollower();
    const std::scoped_lock lock(follower.mutex);
    if (follower.inventory == nullptr || event.gpu != follower.index) {
        return;
    }
    if (event.kind == AllocatorEvent::Kind::Allocated) {
        follower.inventory->add(event.address, roundUp(event.bytes, cudaBlockGranule));
    } else if (event.kind == AllocatorEvent::Kind::Freed) {
        follower.inventory->remove(event.address);
    } else {
        follower.inventory->noteFailure(event.bytes);
    }
}

} // namespace

void followCudaAllocator(int index, Inventory* inventory) {
    static std::once_flag attached;
    std::call_once(attached, [] {
        if (void* follow = findInCudaModule("libheadroom-allocator.so", "headroomFollowAllocator")) {
            reinterpret_cast<decltype(&headroomFollowAllocator)>(follow)(hearAllocator);
        }
    });
    const std::scoped_lock lock(cudaFollower().mutex);
    cudaFollower().index = index;
    cudaFollower().inventory = inventory;
}

} // namespace headroom
