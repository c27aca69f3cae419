#pragma once

// The answer to "why did memory run out?", for a log, a snapshot or a run.

#include "hardware/memory_sample.h"

#include <optional>

namespace headroom {

enum class Cause {
    Unknown,
    TooLarge,
    HugeAllocation,
    Fragmentation,
    OtherProcess,
    MemoryCap,
    Leak,
    EvalAccumulation,
    DataParallelImbalance,
    HostMemory,
    NotOom, ///< It stays last.
};
std::string_view causeName(Cause cause);
Cause causeNamed(std::string_view name);

// Headlines that logs, snapshots and runs share.
constexpr const char* leakHeadline = "A leak: tensors are kept from step to step. A smaller batch will not help.";
constexpr const char* fragmentationHeadline = "There is enough free memory, but it is too fragmented.";

/// Only what was stated. Reserved memory includes the allocated.
struct Figures {
    std::optional<std::int64_t> requestedBytes;
    std::optional<std::int64_t> totalBytes;
    std::optional<std::int64_t> allocatedBytes;
    std::optional<std::int64_t> reservedBytes;
    std::optional<std::int64_t> freeBytes;
    std::optional<std::int64_t> device;
    bool operator==(const Figures&) const = default;
};

/// Part of a line of a log, with no control characters.
struct Quote {
    std::int64_t line = 0;
    std::string text;
    bool operator==(const Quote&) const = default;
};

struct Evidence {
    std::string text;
    std::vector<Quote> quotes;
};

struct Advice {
    std::string text;
    std::optional<std::int64_t> savesBytes;
    /// The experiment key that applies it, and its value as it would be typed. Empty if no setting does.
    std::string key;
    std::string value;
    bool changesResults = false;
};

struct Diagnosis {
    Cause cause = Cause::Unknown;
    std::string headline;
    Figures figures;
    std::optional<std::int64_t> limitBytes; ///< A cap or a budget that lies below the total.
    std::vector<Evidence> evidence;
    std::vector<Advice> remedies; ///< The best first.
    std::vector<std::string> wontHelp;
    std::vector<std::string> captureNext;
    std::string batch; ///< The batch per device and in total, where there are several devices.
    std::vector<LiveTensor> largest;
    std::int64_t foreignBytes = 0; ///< What others hold, where that is known and the figures do not give it.
};

/// A part of the device's memory, for drawing it.
struct GpuSlice {
    enum class Use { Allocated, Unused, Outside, Free, Unstated };
    Use use = Use::Unstated;
    std::string title;
    std::int64_t bytes = 0;
};

/// Side by side, they fill the device as far as the figures tell.
std::vector<GpuSlice> slicesOf(const Diagnosis& diagnosis);

} // namespace headroom
