#pragma once

#include "base/files.h"
#include "hub/safetensors.h"

#include <ATen/core/Tensor.h>

#include <span>

namespace headroom {

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

/// Of a contiguous fp32 tensor on the CPU, for as long as its memory lives.
inline std::span<const float> valuesOf(const at::Tensor& tensor) {
    return {tensor.const_data_ptr<float>(), static_cast<std::size_t>(tensor.numel())};
}

/// Writes fp32 tensors as a safetensors file, atomically. Refuses to write a value that is not finite.
void writeTensors(const fs::path& file, const NamedTensors& tensors);
void appendTensorBytes(AtomicFile& file, const at::Tensor& tensor);

/// Fills an fp32 tensor on any device from a stored one of its shape.
void readTensorInto(const at::Tensor& target, const StoredTensor& stored);
/// Fills each tensor from the one of its name in the file.
void readTensorsInto(const NamedTensors& targets, const fs::path& file);

} // namespace headroom
