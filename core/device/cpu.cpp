#include "device/cpu.h"

#include "base/system.h"
#include "base/units.h"

#include <c10/core/CPUAllocator.h>

#include <malloc.h>

#include <cstdlib>
#include <mutex>

namespace headroom {
namespace {

class CountingAllocator final : public c10::Allocator {
public:
    /// Never destroyed: tensors may be freed while the process exits.
    static CountingAllocator& installed() {
        static auto* const allocator = [] {
            auto* made = new CountingAllocator;
            c10::SetCPUAllocator(made, 1);
            return made;
        }();
        return *allocator;
    }

    c10::DataPtr allocate(std::size_t size) override {
        if (size == 0) {
            return {nullptr, nullptr, &release, c10::Device(c10::kCPU)};
        }
        const auto bytes = static_cast<std::int64_t>(size);
        const std::scoped_lock lock(mutex_);
        const bool inBudget = bytes <= budget_ - stats_.allocatedBytes;
        const bool granted = inBudget && !(veto_ && veto_()) && machineHasRoom(bytes);
        // Not posix_memalign(): glibc cannot reuse its freed blocks for the same size, and the process would swell.
        void* block = granted ? std::malloc(sizeof(Header) + alignment + size) : nullptr;
        if (block == nullptr) {
            ++stats_.outOfMemoryErrors;
            C10_THROW_ERROR(OutOfMemoryError, c10::str("Tried to allocate ", formatBytes(bytes), " with ",
                                                       formatBytes(stats_.allocatedBytes), " in use, ",
                                                       inBudget ? "and the machine has no more to give"
                                                                : "on a budget of " + formatBytes(budget_),
                                                       "."));
        }
        stats_.allocatedBytes += bytes;
        stats_.recentPeakBytes = std::max(stats_.recentPeakBytes, stats_.allocatedBytes);
        ++stats_.allocations;
        void* data = static_cast<Header*>(block) + 1;
        std::size_t room = alignment + size;
        std::align(alignment, size, data, room);
        static_cast<Header*>(data)[-1] = {block, bytes};
        return {data, data, &release, c10::Device(c10::kCPU)};
    }

    [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return &release; }

    void copy_data(void* destination, const void* source, std::size_t count) const override {
        default_copy_data(destination, source, count);
    }

    void restart(std::int64_t budget) {
        const std::scoped_lock lock(mutex_);
        budget_ = budget;
        stats_.recentPeakBytes = stats_.allocatedBytes;
        stats_.outOfMemoryErrors = 0;
    }

    void setVeto(std::function<bool()> veto) {
        const std::scoped_lock lock(mutex_);
        veto_ = std::move(veto);
    }

    std::int64_t allocatedBytes() {
        const std::scoped_lock lock(mutex_);
        return stats_.allocatedBytes;
    }

    MemoryStats readAndRestartPeak() {
        const std::scoped_lock lock(mutex_);
        MemoryStats stats = stats_;
        stats.reservedBytes = stats.allocatedBytes;
        stats_.recentPeakBytes = stats_.allocatedBytes;
        return stats;
    }

private:
    /// It sits in front of the data, because oneDNN frees through the bare pointer.
    struct Header {
        void* block;
        std::int64_t bytes;
    };

    static constexpr std::size_t alignment = 64;

    /// Linux grants memory that it does not have, and later ends a process. So every so often the free memory is read.
    bool machineHasRoom(std::int64_t bytes) {
        constexpr std::int64_t interval = 64 * mebibyte;
        unchecked_ += bytes;
        if (unchecked_ < interval) {
            return true;
        }
        const auto isFree = [&] { return availableHostBytes() >= bytes + 2 * interval; };
        const bool hasRoom = isFree() || (::malloc_trim(0) != 0 && isFree());
        unchecked_ = hasRoom ? 0 : interval;
        return hasRoom;
    }

    static void release(void* data) {
        if (data == nullptr) {
            return;
        }
        const auto [block, bytes] = static_cast<Header*>(data)[-1];
        std::free(block);
        CountingAllocator& self = installed();
        const std::scoped_lock lock(self.mutex_);
        self.stats_.allocatedBytes -= bytes;
        --self.stats_.allocations;
    }

    std::mutex mutex_;
    MemoryStats stats_;
    std::int64_t budget_ = noLimit;
    std::int64_t unchecked_ = 0;
    std::function<bool()> veto_;
};

class CpuMeter final : public Meter {
public:
    explicit CpuMeter(std::int64_t budgetBytes) : Meter(budgetBytes) {
        CountingAllocator::installed().restart(budgetBytes);
    }
    ~CpuMeter() override { CountingAllocator::installed().restart(noLimit); }

    [[nodiscard]] std::int64_t allocatedBytes() const override {
        return CountingAllocator::installed().allocatedBytes();
    }
    void releaseSpare() override { ::malloc_trim(0); }

private:
    [[nodiscard]] std::int64_t freeBytes() const override { return availableHostBytes(); }
    MemoryStats readAndRestartPeak() override { return CountingAllocator::installed().readAndRestartPeak(); }
};

} // namespace

std::unique_ptr<Meter> makeCpuMeter(std::int64_t budgetBytes) {
    return std::make_unique<CpuMeter>(budgetBytes);
}

void setAllocationVeto(std::function<bool()> veto) {
    CountingAllocator::installed().setVeto(std::move(veto));
}

} // namespace headroom
