#include "audio/polarity.h"

#include <cmath>
#include <numeric>

namespace headroom {

void Polarity::add(std::span<const float> interleaved) {
    // With many channels it skips frames, so that the work stays in step with the samples.
    const std::size_t stride = channels_ * (1 + channels_ / 8);
    for (std::size_t one = 0; one < channels_; ++one) {
        for (std::size_t other = 0; other <= one; ++other) {
            double sum = 0;
            for (std::size_t frame = 0; frame < interleaved.size(); frame += stride) {
                sum += static_cast<double>(interleaved[frame + one]) * interleaved[frame + other];
            }
            products_[one * channels_ + other] += sum;
        }
    }
    frames_ += static_cast<double>(interleaved.size()) / static_cast<double>(stride);
}

double Polarity::powerApart() const {
    double power = 0;
    for (std::size_t channel = 0; channel < channels_; ++channel) {
        power += products_[channel * (channels_ + 1)];
    }
    return power;
}

double Polarity::powerOfSum() const {
    return 2 * std::accumulate(products_.begin(), products_.end(), 0.0) - powerApart();
}

bool Polarity::isClear() const {
    constexpr double leastPower = 1e-4; // -40 dB.
    return powerApart() > leastPower * frames_ && std::abs(powerOfSum() - powerApart()) > powerApart() / 2;
}

std::vector<float> Polarity::signs() const {
    std::vector<float> signs(channels_, 1);
    for (std::size_t one = 1; one < channels_ && powerOfSum() < powerApart() / 2; ++one) {
        double withEarlier = 0;
        for (std::size_t other = 0; other < one; ++other) {
            withEarlier += signs[other] * products_[one * channels_ + other];
        }
        signs[one] = withEarlier < 0 ? -1 : 1;
    }
    return signs;
}

} // namespace headroom
