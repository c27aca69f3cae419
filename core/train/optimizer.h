#pragma once

#include "model/parameters.h"

namespace headroom {

/// Fused AdamW, with PyTorch's default betas and epsilon. A tensor that got no gradient, as in a dropped layer, is
/// left alone: no decay, and no tick of its step count.
class AdamW {
public:
    /// Allocates all of its state at once, so that a lack of memory shows before the first step and never inside
    /// an update.
    AdamW(const Parameters& parameters, const TrainSettings& settings);

    /// Not finite if any gradient is not.
    [[nodiscard]] double gradientNorm() const;
    /// Updates with each gradient divided by `gradientDivisor`, at `rateFactor` times the settings' rates.
    void step(double rateFactor, double gradientDivisor);
    void releaseGradients();

    /// For saving and restoring.
    [[nodiscard]] NamedTensors state() const;

private:
    struct Slot {
        std::string name;
        at::Tensor weight;
        at::Tensor firstMoment;
        at::Tensor secondMoment;
        at::Tensor steps;
    };

    /// Keyed by learning rate and weight decay.
    std::map<std::pair<double, double>, std::vector<Slot>> groups_;
    at::Tensor divisor_;
};

} // namespace headroom
