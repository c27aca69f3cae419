#pragma once

#include <span>
#include <vector>

namespace headroom {

/// Finds the channels that were wired or saved upside down, and would cancel the others in a mean.
class Polarity {
public:
    explicit Polarity(std::size_t channels) : channels_(channels), products_(channels * channels) {}

    void add(std::span<const float> interleaved);
    /// Whether the channels so far are loud enough, and clearly alike or clearly opposed.
    [[nodiscard]] bool isClear() const;
    /// 1 or -1 for each channel. All are 1 unless their sum has under half of their power.
    [[nodiscard]] std::vector<float> signs() const;

private:
    [[nodiscard]] double powerApart() const;
    [[nodiscard]] double powerOfSum() const;

    std::size_t channels_;
    std::vector<double> products_; ///< Summed over time: [channel, the same or an earlier one].
    double frames_ = 0;
};

} // namespace headroom
