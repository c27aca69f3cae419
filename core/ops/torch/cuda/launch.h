#pragma once

#include "base/units.h"
#include "hardware/torch/runtime_kernel.h"
#include "ops/torch/cuda/arguments.h"

#include <ATen/core/Tensor.h>

namespace headroom {

/// The text of a .cu file, behind the prelude that it is compiled with.
std::string withPrelude(const char* source);

/// Of a matrix with dense rows, or of any contiguous tensor as rows of its last size. It may be undefined.
Values argumentOf(const at::Tensor& tensor);

/// Null for an undefined tensor.
template <typename Element = float>
Element* addressOf(const at::Tensor& tensor) {
    TORCH_CHECK(!tensor.defined() || (tensor.is_cuda() && tensor.is_contiguous()), "a kernel needs a GPU's memory");
    return tensor.defined() ? tensor.data_ptr<Element>() : nullptr;
}

constexpr unsigned usualThreads = 256;

constexpr std::int64_t blocksFor(std::int64_t threads) {
    return divideUp(threads, usualThreads);
}

} // namespace headroom
