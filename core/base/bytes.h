#pragma once

#include <span>
#include <string_view>

namespace headroom {

/// As they lie in memory, for as long as they live.
inline std::string_view asBytes(std::span<const float> values) {
    return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

} // namespace headroom
