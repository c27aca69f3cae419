#include "cuda/memory.h"

#include "cuda/context.h"
#include "cuda/machine.h"
#include "cuda/settings.h"

#include <sys/mman.h>

#include <atomic>
#include <map>
#include <mutex>

namespace simulated_gpu {
namespace {

/// Tests run under a cap of 12 GiB, and a process that fills a GPU must not reach it.
constexpr std::int64_t usualValuesLimit = 8192 * mebibyte;
constexpr std::size_t pageBytes = 2 * mebibyte;
constexpr int unbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

class AddressMap {
public:
    void add(const void* start, Mapping mapping) {
        const std::scoped_lock lock(mutex_);
        byStart_[static_cast<const char*>(start)] = mapping;
    }

    void remove(const void* start, std::size_t bytes) {
        const std::scoped_lock lock(mutex_);
        const auto* first = static_cast<const char*>(start);
        byStart_.erase(byStart_.lower_bound(first), byStart_.lower_bound(first + bytes));
    }

    std::optional<Mapping> find(const void* address) {
        const std::scoped_lock lock(mutex_);
        const auto* byte = static_cast<const char*>(address);
        const auto after = byStart_.upper_bound(byte);
        if (after == byStart_.begin()) {
            return std::nullopt;
        }
        const auto& [start, mapping] = *std::prev(after);
        return byte < start + mapping.bytes ? std::optional(mapping) : std::nullopt;
    }

    template <typename Visit>
    void forEach(Visit visit) {
        const std::scoped_lock lock(mutex_);
        for (const auto& [start, mapping] : byStart_) {
            visit(const_cast<char*>(start), mapping.bytes);
        }
    }

private:
    std::mutex mutex_;
    std::map<const char*, Mapping> byStart_;
};

struct Memory {
    AddressMap device;
    AddressMap pinned;
    std::atomic<std::int64_t> claimedBytes = 0;
    std::atomic<bool> holdsValues = true;
};

Memory& memory() {
    static auto* const only = new Memory;
    return *only;
}

std::size_t inWholePages(std::size_t bytes) {
    return (bytes + pageBytes - 1) / pageBytes * pageBytes;
}

void makeWritable(void* start, std::size_t bytes) {
    if (::mprotect(start, inWholePages(bytes), PROT_READ | PROT_WRITE) != 0) {
        giveUp("the host lacks the memory for its values. Lower --values-up-to.");
    }
}

void changeClaim(std::int64_t bytes) {
    const auto& limit = settings().valuesUpToBytes;
    const bool holdsValues = (memory().claimedBytes += bytes) <= limit.value_or(usualValuesLimit);
    if (holdsValues && !memory().holdsValues) {
        memory().device.forEach(makeWritable);
    } else if (!holdsValues && memory().holdsValues && !limit) {
        std::fputs("simulated GPU: this process reads zeros while it holds over 8 GiB of it.\n", stderr);
    }
    memory().holdsValues = holdsValues;
}

} // namespace

bool claimMemory(int device, std::size_t bytes) {
    const auto size = static_cast<std::int64_t>(inWholePages(bytes));
    if (!take(gpuOf(device), size)) {
        return false;
    }
    changeClaim(size);
    return true;
}

void releaseMemory(int device, std::size_t bytes) {
    const auto size = static_cast<std::int64_t>(inWholePages(bytes));
    giveBack(gpuOf(device), size);
    changeClaim(-size);
}

bool memoryHoldsValues() {
    return memory().holdsValues;
}

void* reserveAddresses(std::size_t bytes) {
    const std::size_t size = inWholePages(bytes);
    auto* block = static_cast<char*>(::mmap(nullptr, size + pageBytes, PROT_NONE, unbacked, -1, 0));
    if (block == MAP_FAILED) {
        giveUp("the process has run out of addresses.");
    }
    const std::size_t lead = pageBytes - reinterpret_cast<std::uintptr_t>(block) % pageBytes;
    ::munmap(block, lead);
    ::munmap(block + lead + size, pageBytes - lead);
    return block + lead;
}

void freeAddresses(void* start, std::size_t bytes) {
    ::munmap(start, inWholePages(bytes));
}

void mapDeviceMemory(void* start, std::size_t bytes, int device) {
    if (memoryHoldsValues()) {
        makeWritable(start, bytes);
    }
    memory().device.add(start, {bytes, device});
}

void unmapDeviceMemory(void* start, std::size_t bytes) {
    memory().device.remove(start, bytes);
    if (::mmap(start, inWholePages(bytes), PROT_NONE, unbacked | MAP_FIXED, -1, 0) == MAP_FAILED) {
        giveUp("device memory cannot be unmapped.");
    }
}

void addPinnedMemory(void* start, std::size_t bytes) {
    memory().pinned.add(start, {bytes, currentDevice()});
}

void removePinnedMemory(void* start) {
    memory().pinned.remove(start, 1);
}

std::optional<Mapping> deviceMappingAt(const void* address) {
    return memory().device.find(address);
}

bool isPinned(const void* address) {
    return memory().pinned.find(address).has_value();
}

} // namespace simulated_gpu
