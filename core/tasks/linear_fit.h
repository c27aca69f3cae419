#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

namespace headroom {

/// A head's outputs as a linear function of its pooled input. The input's standardisation is folded in.
struct LinearFit {
    std::vector<float> slopes; ///< A row for each output.
    std::vector<float> intercepts;
    // Over the clips that it was fitted on:
    std::vector<float> outputMeans;
    double outputSpread = 1; ///< The outputs' standard deviation.
    double inputSize = 1;    ///< The mean sum of an input's magnitudes.

    [[nodiscard]] std::size_t width() const { return slopes.size() / intercepts.size(); }
    [[nodiscard]] std::span<const float> slopesOf(std::size_t output) const {
        return std::span(slopes).subspan(output * width(), width());
    }
    [[nodiscard]] std::vector<float> outputsOf(std::span<const float> input) const;
    void scaleBy(double factor);
};

/// By the head's place.
using HeadFits = std::map<std::size_t, LinearFit>;

} // namespace headroom
