#pragma once

#include "models/model_spec.h"

#include <ATen/ops/gelu.h>
#include <ATen/ops/silu.h>

namespace headroom {

inline at::Tensor applyActivation(const at::Tensor& input, Activation kind) {
    switch (kind) {
    case Activation::GeluTanh:
        return at::gelu(input, "tanh");
    case Activation::Relu:
        return input.relu();
    case Activation::Silu:
        return at::silu(input);
    case Activation::Tanh:
        return input.tanh();
    case Activation::Gelu:
        break;
    }
    return at::gelu(input);
}

} // namespace headroom
