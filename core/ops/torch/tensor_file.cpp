#include "ops/torch/tensor_file.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/finite.h"
#include "hardware/torch/host_store.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

at::ScalarType scalarTypeOf(const StoredTensor& stored) {
    if (stored.type == "F16" || stored.type == "BF16") {
        return stored.type == "F16" ? at::kHalf : at::kBFloat16;
    }
    TORCH_CHECK(stored.type == "F32" || stored.type == "F64", stored.name, " has the type ", stored.type);
    return stored.type == "F32" ? at::kFloat : at::kDouble;
}

} // namespace

TensorWriter::TensorWriter(const fs::path& file, const std::vector<std::pair<std::string, Shape>>& shapes)
    : output_(file) {
    write(safetensorsHeader(shapes));
}

void TensorWriter::write(std::string_view bytes) {
    checksum_.add(bytes);
    output_.write(bytes);
}

std::string TensorWriter::commit() {
    output_.commit();
    return checksum_.text();
}

void TensorWriter::add(const NamedTensors& tensors) {
    for (const auto& [name, tensor] : tensors) {
        const at::Tensor onHost = tensor.detach().cpu().contiguous();
        if (!isAllFinite(valuesOf(onHost))) {
            throw Error(
                ErrorKind::Internal,
                "Training has diverged: " + name +
                    " is not finite, so no checkpoint was saved. Start a new run with a lower train.learning_rate.");
        }
        write(asBytes(valuesOf(onHost)));
        dropPages(onHost);
    }
}

void requireFinite(const at::Tensor& values, const StoredTensor& stored) {
    if (!isAllFinite(valuesOf(values))) {
        throw Error(ErrorKind::BadInput, c10::str(stored.file.string(), ": ", stored.name,
                                                  " holds NaN or infinite values. Use an undamaged checkpoint."));
    }
}

void readTensorInto(const at::Tensor& target, const StoredTensor& stored) {
    const bool direct = target.is_cpu() && stored.type == "F32" && stored.strides.empty();
    const at::ScalarType type = scalarTypeOf(stored);
    at::Tensor onHost = direct ? target.detach()
                               : (stored.strides.empty() ? at::empty(stored.shape, type)
                                                         : at::empty_strided(stored.shape, stored.strides, type));
    readTensorBytes(stored, onHost.data_ptr());
    onHost = onHost.to(at::kFloat).contiguous();
    requireFinite(onHost, stored);
    if (!direct) {
        target.detach().copy_(onHost);
    }
    dropPages(target);
}

at::Tensor mapTensor(const StoredTensor& stored) {
    return mappedTensor(stored.file, stored.offset, stored.shape, scalarTypeOf(stored));
}

const StoredTensor& storedNamed(const std::vector<StoredTensor>& index, const std::string& name, at::IntArrayRef shape,
                                const fs::path& file) {
    const auto stored = std::ranges::find(index, name, &StoredTensor::name);
    if (stored == index.end() || shape != stored->shape) {
        throw Error(ErrorKind::BadInput,
                    c10::str(file.string(), ": ", name, " is missing or misshapen. Restore the file from a copy."));
    }
    return *stored;
}

void readTensorsInto(const NamedTensors& targets, const fs::path& file) {
    const auto index = readCheckpointIndex(file);
    for (const auto& [name, target] : targets) {
        readTensorInto(target, storedNamed(index, name, target.sizes(), file));
    }
}

} // namespace headroom
