#pragma once

#include <span>

namespace headroom {

/// In vector code, and with no allocation, so that a run which is out of memory can still check what it saves.
inline bool isAllFinite(std::span<const float> values) {
    float zero = 0; // Anything but a finite number spoils it.
#pragma omp simd reduction(+ : zero)
    for (std::size_t i = 0; i < values.size(); ++i) { // NOLINT(modernize-loop-convert): OpenMP needs an index.
        zero += values[i] * 0.0F;
    }
    return zero == 0;
}

} // namespace headroom
