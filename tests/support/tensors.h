#pragma once

#include <ATen/core/Tensor.h>

namespace headroom::test {

/// The largest difference, relative to the largest value of `expected`.
inline double relativeGap(const at::Tensor& actual, const at::Tensor& expected) {
    return actual.sub(expected).abs().max().item<double>() / expected.abs().max().item<double>();
}

} // namespace headroom::test
