#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace headroom {

constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

constexpr std::int64_t kibibyte = 1024;
constexpr std::int64_t mebibyte = 1024 * kibibyte;
constexpr std::int64_t gibibyte = 1024 * mebibyte;

constexpr std::int64_t divideUp(std::int64_t amount, std::int64_t part) {
    return (amount + part - 1) / part;
}

constexpr std::int64_t roundUp(std::int64_t amount, std::int64_t granule) {
    return divideUp(amount, granule) * granule;
}

/// Reads "2GiB", "16 GB", "1.5g" or a plain number of bytes. GB is decimal; GiB and G are binary.
std::optional<std::int64_t> parseBytes(std::string_view text);

std::string formatBytes(std::int64_t bytes); ///< "1.13 GiB"
std::string formatCount(std::int64_t count); ///< "94.4 M"
std::string formatDuration(double seconds);  ///< "3 min 05 s"
std::string formatPercent(double share);     ///< "71.4%"

} // namespace headroom
