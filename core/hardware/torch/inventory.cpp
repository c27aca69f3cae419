#include "hardware/torch/inventory.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace headroom {
namespace {

std::atomic<TensorKind> currentKind = TensorKind::Workspace;
std::atomic<Owner> currentOwner = noOwner;
std::atomic<const char*> currentOrigin = "";

bool endsWithItsStep(TensorKind kind) {
    return kind == TensorKind::Gradients || kind == TensorKind::Activations || kind == TensorKind::Workspace;
}

} // namespace

AllocationTag AllocationTag::current() {
    return {currentKind.load(std::memory_order_relaxed), currentOwner.load(std::memory_order_relaxed),
            currentOrigin.load(std::memory_order_relaxed)};
}

void AllocationTag::makeCurrent() const {
    currentKind.store(kind, std::memory_order_relaxed);
    currentOwner.store(owner, std::memory_order_relaxed);
    currentOrigin.store(origin, std::memory_order_relaxed);
}

void Inventory::add(std::uintptr_t address, std::int64_t bytes) {
    const AllocationTag tag = AllocationTag::current();
    const std::scoped_lock lock(mutex_);
    if (bytes > limitBytes_ - bytes_ && !crossing_) {
        crossing_ = snapshotOf(bytes);
    }
    std::int64_t& held = live_.at(tag.owner, tag.kind);
    atPeak_.owners.reserve(live_.owners.size()); // So that remove() never allocates.
    entries_[address] = {bytes, tag};
    held += bytes;
    bytes_ += bytes;
    if (bytes_ > peakBytes_) {
        peakBytes_ = bytes_;
        isAtPeak_ = true;
    }
}

void Inventory::remove(std::uintptr_t address) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(address);
    if (found == entries_.end()) {
        return;
    }
    if (std::exchange(isAtPeak_, false)) {
        atPeak_ = live_;
    }
    const auto& [bytes, tag] = found->second;
    live_.at(tag.owner, tag.kind) -= bytes;
    bytes_ -= bytes;
    entries_.erase(found);
}

void Inventory::noteFailure(std::int64_t requestedBytes) {
    const std::scoped_lock lock(mutex_);
    oomSnapshot_ = snapshotOf(requestedBytes);
}

void Inventory::setLimit(std::int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    limitBytes_ = bytes;
}

void Inventory::retag(const void* address, const AllocationTag& tag) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = entries_.find(reinterpret_cast<std::uintptr_t>(address)); found != entries_.end()) {
        move(found->second, tag);
    }
}

void Inventory::markLeftOvers() {
    const std::scoped_lock lock(mutex_);
    crossing_.reset();
    if (std::ranges::none_of(allTensorKinds,
                             [&](TensorKind kind) { return endsWithItsStep(kind) && live_.of(kind) > 0; })) {
        return;
    }
    for (auto& entry : entries_) {
        if (const AllocationTag tag = entry.second.tag; endsWithItsStep(tag.kind)) {
            move(entry.second, {TensorKind::LeftOver, tag.owner, tag.origin});
        }
    }
}

void Inventory::read(Breakdown& live, Breakdown& atPeak) {
    const std::scoped_lock lock(mutex_);
    live = live_;
    atPeak = std::exchange(isAtPeak_, true) ? live_ : atPeak_;
    peakBytes_ = bytes_;
    oomSnapshot_.reset();
}

std::optional<OomSnapshot> Inventory::takeOomSnapshot() {
    const std::scoped_lock lock(mutex_);
    auto crossing = std::exchange(crossing_, std::nullopt);
    if (oomSnapshot_) {
        return std::exchange(oomSnapshot_, std::nullopt);
    }
    return crossing;
}

OomSnapshot Inventory::snapshotNow() {
    const std::scoped_lock lock(mutex_);
    return snapshotOf(std::nullopt);
}

OomSnapshot Inventory::snapshotOf(std::optional<std::int64_t> requestedBytes) const {
    constexpr std::size_t mostListed = 8;
    OomSnapshot snapshot{requestedBytes, AllocationTag::current().owner, live_};
    auto& largest = snapshot.largest;
    for (const auto& entry : entries_) {
        const auto& [bytes, tag] = entry.second;
        snapshot.pools.change(SummaryRow::Allocated, poolOf(bytes), bytes);
        snapshot.pools.change(SummaryRow::Allocations, poolOf(bytes), 1);
        largest.insert(std::ranges::find_if(largest, [size = bytes](const auto& other) { return other.first < size; }),
                       {bytes, tag});
        largest.resize(std::min(largest.size(), mostListed));
    }
    return snapshot;
}

void Inventory::move(Entry& entry, const AllocationTag& tag) {
    live_.at(tag.owner, tag.kind) += entry.bytes;
    live_.at(entry.tag.owner, entry.tag.kind) -= entry.bytes;
    entry.tag = tag;
}

} // namespace headroom
