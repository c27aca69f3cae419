#pragma once

#include "hardware/device_choice.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Tensor.h>

namespace headroom {

/// The numbers that a check works on. They are the same each time.
struct FastPathTrial {
    using Results = std::vector<at::Tensor>;

    c10::Device device;
    at::Generator generator = at::detail::createCPUGenerator(0);
    std::vector<std::int64_t> frames{70, 1, 150};
    std::int64_t rows = 221;

    at::Tensor noise(at::IntArrayRef shape, at::ScalarType type);
    /// The inputs' gradients, and then the output.
    Results withGradients(const at::Tensor& output, Results inputs);
};

struct FastPathCheck {
    bool FastPaths::*flag;
    FastPathTrial::Results (*work)(FastPathTrial&); ///< By the fast paths that are active.
    double tolerance;
    const char* title;
};

} // namespace headroom
