#include "engine/device/cpu.h"

#include "base/system.h"
#include "base/units.h"

#include <c10/core/CPUAllocator.h>
#include <c10/util/ScopeExit.h>

#include <malloc.h>

#include <cstdlib>
#include <mutex>
#include <utility>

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
        const bool inBudget = bytes <= budget_ - allocated();
        const bool granted = inBudget && !(veto_ && veto_()) && machineHasRoom(bytes);
        // Not posix_memalign(): glibc cannot reuse its freed blocks for the same size, and the process would swell.
        void* block = granted ? std::malloc(sizeof(Header) + alignment + size) : nullptr;
        if (block == nullptr) {
            ++summary_.outOfMemoryErrors;
            if (inventory_ != nullptr) {
                inventory_->noteFailure(bytes);
            }
            C10_THROW_ERROR(
                OutOfMemoryError,
                c10::str("Tried to allocate ", formatBytes(bytes), " with ", formatBytes(allocated()), " in use, ",
                         inBudget ? "and the machine has no more to give" : "on a budget of " + formatBytes(budget_),
                         "."));
        }
        void* data = static_cast<Header*>(block) + 1;
        std::size_t room = alignment + size;
        std::align(alignment, size, data, room);
        static_cast<Header*>(data)[-1] = {block, bytes};
        if (inventory_ != nullptr) {
            auto undo = c10::make_scope_exit([block] { std::free(block); });
            inventory_->add(reinterpret_cast<std::uintptr_t>(data), bytes);
            undo.release();
        }
        count(bytes, 1);
        return {data, data, &release, c10::Device(c10::kCPU)};
    }

    [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return &release; }

    void copy_data(void* destination, const void* source, std::size_t count) const override {
        default_copy_data(destination, source, count);
    }

    void restart(std::int64_t budget, std::int64_t keepFree, Inventory* inventory) {
        const std::scoped_lock lock(mutex_);
        budget_ = budget;
        keepFree_ = keepFree;
        inventory_ = inventory;
        recentPeak_ = allocated();
        summary_.outOfMemoryErrors = 0;
        for (auto& row : summary_.counters) {
            for (Counter& counter : row) {
                counter = {counter.current, counter.current, counter.current};
            }
        }
    }

    void setVeto(std::function<bool()> veto) {
        const std::scoped_lock lock(mutex_);
        veto_ = std::move(veto);
    }

    std::int64_t allocatedBytes() {
        const std::scoped_lock lock(mutex_);
        return allocated();
    }

    std::int64_t readAndRestartPeak(AllocatorSummary& summary) {
        const std::scoped_lock lock(mutex_);
        summary = summary_;
        return std::exchange(recentPeak_, allocated());
    }

private:
    /// It sits in front of the data, because oneDNN frees through the bare pointer.
    struct Header {
        void* block;
        std::int64_t bytes;
    };

    static constexpr std::size_t alignment = 64;

    [[nodiscard]] std::int64_t allocated() const { return summary_.at(SummaryRow::Allocated).current; }

    void count(std::int64_t bytes, std::int64_t sign) {
        summary_.change(SummaryRow::Allocated, poolOf(bytes), sign * bytes);
        summary_.change(SummaryRow::Allocations, poolOf(bytes), sign);
        recentPeak_ = std::max(recentPeak_, allocated());
    }

    /// Linux grants memory that it does not have, and later ends a process. So every so often the free memory is read.
    bool machineHasRoom(std::int64_t bytes) {
        constexpr std::int64_t interval = 64 * mebibyte;
        unchecked_ += bytes;
        if (unchecked_ < interval) {
            return true;
        }
        const auto isFree = [&] { return availableHostBytes() - keepFree_ >= bytes + 2 * interval; };
        const bool hasRoom = isFree() || (::malloc_trim(0) != 0 && isFree());
        unchecked_ = hasRoom ? 0 : interval;
        return hasRoom;
    }

    static void release(void* data) {
        if (data == nullptr) {
            return;
        }
        const auto [block, bytes] = static_cast<Header*>(data)[-1];
        {
            CountingAllocator& self = installed();
            const std::scoped_lock lock(self.mutex_);
            self.count(bytes, -1);
            if (self.inventory_ != nullptr) {
                self.inventory_->remove(reinterpret_cast<std::uintptr_t>(data));
            }
        }
        std::free(block); // Only now may another thread be given the address.
    }

    std::mutex mutex_;
    AllocatorSummary summary_;
    std::int64_t recentPeak_ = 0;
    Inventory* inventory_ = nullptr;
    std::int64_t keepFree_ = 0;
    std::int64_t budget_ = noLimit;
    std::int64_t unchecked_ = 0;
    std::function<bool()> veto_;
};

/// Left to itself, glibc hands each step's freed memory back, and the next step faults it in again, page by page. The
/// padding does for a thread's heap what the threshold does for the main one.
void keepFreedMemory(bool keep) {
    constexpr int step = 32 * mebibyte;
    ::mallopt(M_MMAP_THRESHOLD, step);
    ::mallopt(M_TRIM_THRESHOLD, keep ? -1 : 2 * step);
    ::mallopt(M_TOP_PAD, keep ? 2 * step : 0);
}

class CpuMeter final : public Meter {
public:
    explicit CpuMeter(const DeviceChoice& device) : Meter(device), keepFreeBytes_(device.keepFreeBytes) {
        CountingAllocator::installed().restart(device.budgetBytes, keepFreeBytes_, &inventory());
        keepFreedMemory(true);
    }
    ~CpuMeter() override {
        CountingAllocator::installed().restart(noLimit, 0, nullptr);
        keepFreedMemory(false);
        ::malloc_trim(0);
    }

    [[nodiscard]] std::int64_t allocatedBytes() const override {
        return CountingAllocator::installed().allocatedBytes();
    }
    [[nodiscard]] std::vector<ProgramUse> otherPrograms() const override { return largestOtherPrograms(); }
    void releaseSpare() override { ::malloc_trim(0); }

private:
    [[nodiscard]] std::int64_t capacityBytes() const override {
        return std::max<std::int64_t>(allocatedBytes() + availableHostBytes() - keepFreeBytes_, 0);
    }
    [[nodiscard]] std::int64_t otherProgramsBytes() const override { return otherProgramsHostBytes(); }

    /// Each tensor is a segment of its own here, and what malloc keeps for reuse is not counted.
    std::int64_t readAndRestartPeak(AllocatorSummary& summary) override {
        const std::int64_t peak = CountingAllocator::installed().readAndRestartPeak(summary);
        using enum SummaryRow;
        for (const SummaryRow row : {Active, Requested, Reserved}) {
            summary.copyRow(Allocated, row);
        }
        for (const SummaryRow row : {ActiveAllocations, Segments}) {
            summary.copyRow(Allocations, row);
        }
        return peak;
    }

    std::int64_t keepFreeBytes_;
};

} // namespace

std::unique_ptr<Meter> makeCpuMeter(const DeviceChoice& device) {
    return std::make_unique<CpuMeter>(device);
}

void setAllocationVeto(std::function<bool()> veto) {
    CountingAllocator::installed().setVeto(std::move(veto));
}

} // namespace headroom
