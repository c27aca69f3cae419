#include "base/units.h"

#include "base/format.h"
#include "base/text.h"

#include <array>
#include <charconv>
#include <cmath>

namespace headroom {

std::optional<std::int64_t> parseBytes(std::string_view text) {
    text = trim(text);
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc{}) {
        return std::nullopt;
    }
    const std::string unit = lowerCase(trim(text.substr(static_cast<std::size_t>(end - text.data()))));
    if (!unit.empty() && unit != "b") {
        const std::size_t prefix = std::string_view("kmgt").find(unit.front());
        const std::string rest = unit.substr(1);
        if (prefix == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib" || rest == "i")) {
            return std::nullopt;
        }
        number *= std::pow(rest == "b" ? 1000.0 : 1024.0, static_cast<double>(prefix + 1));
    }
    if (!(number >= 1 && number < 1e18)) {
        return std::nullopt;
    }
    return std::llround(number);
}

std::string formatBytes(std::int64_t bytes) {
    if (std::abs(bytes) < kibibyte) {
        return fmt::format("{} B", bytes);
    }
    constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
    double value = static_cast<double>(bytes) / kibibyte;
    std::size_t unit = 0;
    for (; std::abs(value) >= kibibyte && unit + 1 < units.size(); ++unit) {
        value /= kibibyte;
    }
    const int decimals = std::abs(value) < 10 ? 2 : static_cast<int>(std::abs(value) < 100);
    return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
}

std::string formatCount(std::int64_t count) {
    const auto value = static_cast<double>(count);
    if (value >= 1e9) {
        return fmt::format("{:.2f} G", value / 1e9);
    }
    if (value >= 1e6) {
        return fmt::format("{:.1f} M", value / 1e6);
    }
    return value >= 1e3 ? fmt::format("{:.{}f} k", value / 1e3, value < 1e4 ? 1 : 0) : std::to_string(count);
}

std::string formatDuration(double seconds) {
    if (seconds > 0 && seconds < 0.0995) {
        return fmt::format("{:.0f} ms", std::max(1000 * seconds, 1.0));
    }
    if (seconds < 9.95) {
        return fmt::format("{:.1f} s", seconds);
    }
    const std::int64_t whole = std::llround(seconds);
    if (whole < 60) {
        return fmt::format("{} s", whole);
    }
    if (whole < 3600) {
        return fmt::format("{} min {:02} s", whole / 60, whole % 60);
    }
    return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string formatPercent(double share) {
    return fmt::format("{:.1f}%", 100 * share);
}

} // namespace headroom
