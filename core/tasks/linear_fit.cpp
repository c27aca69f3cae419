#include "tasks/linear_fit.h"

#include <numeric>

namespace headroom {

std::vector<float> LinearFit::outputsOf(std::span<const float> input) const {
    std::vector<float> outputs;
    for (const double intercept : intercepts) {
        outputs.push_back(static_cast<float>(
            std::inner_product(input.begin(), input.end(), slopesOf(outputs.size()).begin(), intercept)));
    }
    return outputs;
}

void LinearFit::scaleBy(double factor) {
    for (std::vector<float>* values : {&slopes, &intercepts, &outputMeans}) {
        for (float& value : *values) {
            value *= static_cast<float>(factor);
        }
    }
    outputSpread *= factor;
}

} // namespace headroom
