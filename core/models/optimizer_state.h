#pragma once

// What AdamW keeps for a tensor that trains. The step, the checkpoint and the forecast all follow this.

#include "models/tensor_list.h"

#include <array>

namespace headroom {

/// Each is fp32, and shaped as its weight.
inline constexpr std::array momentNames{"exp_avg", "exp_avg_sq"};
constexpr std::int64_t momentsPerWeight = momentNames.size();
/// Of a tensor's count of updates.
constexpr std::int64_t stepCounterBytes = sizeof(float);

/// As a checkpoint names them: the moments, and then the count.
inline std::vector<std::pair<std::string, Shape>> optimizerStateOf(const TensorSpec& tensor) {
    std::vector<std::pair<std::string, Shape>> shapes(momentNames.size());
    std::ranges::transform(momentNames, shapes.begin(),
                           [&](const char* name) { return std::pair(tensor.name + "/" + name, tensor.shape); });
    shapes.emplace_back(tensor.name + "/step", Shape());
    return shapes;
}

/// What so many weights hold for a whole run: themselves in fp32 and, if they train, gradients and moments.
constexpr std::int64_t stateBytes(std::int64_t weights, bool trains) {
    return 4 * weights * (trains ? 2 + momentsPerWeight : 1);
}

/// What so many trained weights take in a checkpoint.
constexpr std::int64_t savedBytes(std::int64_t weights) {
    return 4 * weights * (1 + momentsPerWeight);
}

} // namespace headroom
