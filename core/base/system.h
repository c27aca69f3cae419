#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace headroom {

/// The value of an environment variable; nothing when it is unset or empty.
std::optional<std::string> environment(const char* name);

/// An absolute, tidy path: a leading ~ is the home folder, and a relative path starts at `base`.
std::filesystem::path resolvePath(const std::string& path, const std::filesystem::path& base = ".");
/// $XDG_CACHE_HOME, or ~/.cache.
std::filesystem::path userCacheFolder();
/// Where Headroom keeps what it can make or fetch again.
std::filesystem::path ownCacheFolder();

/// The cores' worth of time that the tightest control group allows, if any sets a limit.
std::optional<std::int64_t> coreQuota(const std::filesystem::path& root = "/");
/// RAM that this process could still take, within its control group's limit. /proc and /sys are under `root`.
std::int64_t availableHostBytes(const std::filesystem::path& root = "/");
/// What `ulimit -d` leaves this process of its memory, if it sets a limit.
std::optional<std::int64_t> bytesWithinDataLimit();
std::int64_t residentBytes();
std::int64_t peakResidentBytes();
/// RAM that is neither available to this process nor its own.
std::int64_t otherProgramsHostBytes();

struct ProgramUse {
    std::int64_t id = 0;
    std::int64_t bytes = 0;
    bool isVisible = true; ///< Otherwise the id is from outside this container.
};
/// The three other processes with the most resident memory.
std::vector<ProgramUse> largestOtherPrograms();
/// "python (4312): 6.80 GiB"
std::vector<std::string> describePrograms(const std::vector<ProgramUse>& programs);

/// On the disk where a path is or would be. 0 if that cannot be found.
std::int64_t freeDiskBytes(const std::filesystem::path& path);

/// Whether two paths are, or would be, on one disk.
bool areOnOneDisk(const std::filesystem::path& one, const std::filesystem::path& other);

std::string cpuName();
/// Whether the processor has instructions for bf16 matmuls. Without them bf16 is slower than fp32.
bool cpuHasFastBf16();
/// AMD's with AVX512-BF16, whose width MKL leaves unused. There Headroom's own matmuls beat LibTorch's.
bool cpuTakesBlockedMatmuls();
/// The logical cores that this process may run on.
std::int64_t usableCores();

std::string hostName();
/// Of the calling thread. No other thread on this machine has it meanwhile.
std::int64_t threadId();
/// "2026-01-31T17:05:00Z"
std::string utcTimestamp();

} // namespace headroom
