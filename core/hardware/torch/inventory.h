#pragma once

#include "hardware/memory_sample.h"

#include <c10/util/flat_hash_map.h>

#include <mutex>
#include <optional>

namespace headroom {

/// What new tensors count as. Like the allocator it belongs to the process, so it holds for worker threads too.
struct AllocationTag {
    TensorKind kind = TensorKind::Workspace;
    Owner owner = noOwner;
    const char* origin = ""; ///< It must outlive the meter.

    static AllocationTag current();
    void makeCurrent() const;
};

/// Changes the tag, or a part of it, until the end of a scope.
class Tagged {
public:
    explicit Tagged(const AllocationTag& tag) { tag.makeCurrent(); }
    explicit Tagged(const char* origin) { AllocationTag{before_.kind, before_.owner, origin}.makeCurrent(); }
    explicit Tagged(TensorKind kind) { AllocationTag{kind, before_.owner, before_.origin}.makeCurrent(); }
    ~Tagged() { before_.makeCurrent(); }
    Tagged(const Tagged&) = delete;
    Tagged& operator=(const Tagged&) = delete;

private:
    AllocationTag before_ = AllocationTag::current();
};

/// What was allocated when an allocation failed, before any of it was freed.
struct OomSnapshot {
    std::optional<std::int64_t> requestedBytes;
    Owner owner = noOwner; ///< Of the work that made the request.
    Breakdown live;
    AllocatorSummary pools; ///< Only the current bytes and counts of the tagged tensors.
    std::vector<std::pair<std::int64_t, AllocationTag>> largest;
};

/// Every live allocation with its tag. An allocator tells it of each, from any thread.
class Inventory {
public:
    void add(std::uintptr_t address, std::int64_t bytes);
    /// An unknown address is ignored.
    void remove(std::uintptr_t address);
    void noteFailure(std::int64_t requestedBytes);
    /// For an allocator that does not stop at the budget: the first allocation that goes over this is noted.
    void setLimit(std::int64_t bytes);

    void retag(const void* address, const AllocationTag& tag);
    /// Between steps: whatever a pass made and is still live becomes left over.
    void markLeftOvers();

    /// What is live now, and what was at the highest point since the last reading.
    void read(Breakdown& live, Breakdown& atPeak);
    /// Of the last failure since the last reading; or else of the first allocation over the limit in this step.
    std::optional<OomSnapshot> takeOomSnapshot();
    [[nodiscard]] OomSnapshot snapshotNow();

private:
    struct Entry {
        std::int64_t bytes = 0;
        AllocationTag tag;
    };

    [[nodiscard]] OomSnapshot snapshotOf(std::optional<std::int64_t> requestedBytes) const;
    void move(Entry& entry, const AllocationTag& tag);

    std::mutex mutex_;
    ska::flat_hash_map<std::uintptr_t, Entry> entries_;
    Breakdown live_;
    Breakdown atPeak_;
    std::int64_t bytes_ = 0;
    std::int64_t peakBytes_ = 0;
    bool isAtPeak_ = true; ///< atPeak_ is filled only as the peak ends.
    std::optional<OomSnapshot> oomSnapshot_;
    std::int64_t limitBytes_ = std::numeric_limits<std::int64_t>::max();
    std::optional<OomSnapshot> crossing_;
};

} // namespace headroom
