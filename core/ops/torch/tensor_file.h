#pragma once

#include "base/digest.h"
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

/// Writes fp32 tensors as a safetensors file, atomically, a few at a time. Refuses a value that is not finite.
class TensorWriter {
public:
    TensorWriter(const fs::path& file, const std::vector<std::pair<std::string, Shape>>& shapes);
    /// In the order of the shapes.
    void add(const NamedTensors& tensors);
    /// Returns the file's checksum.
    std::string commit();

private:
    void write(std::string_view bytes);

    AtomicFile output_;
    Checksum checksum_;
};

/// Refuses the stored tensor unless its fp32 `values` are finite.
void requireFinite(const at::Tensor& values, const StoredTensor& stored);
/// Fills an fp32 tensor on any device from a stored one of its shape.
void readTensorInto(const at::Tensor& target, const StoredTensor& stored);
/// One whose elements lie in order, in place and in its own type. Undefined if its file cannot be mapped.
at::Tensor mapTensor(const StoredTensor& stored);
/// In the index of `file`. Refuses one that is missing or of another shape.
const StoredTensor& storedNamed(const std::vector<StoredTensor>& index, const std::string& name, at::IntArrayRef shape,
                                const fs::path& file);
/// Fills each tensor from the one of its name in the file.
void readTensorsInto(const NamedTensors& targets, const fs::path& file);

} // namespace headroom
