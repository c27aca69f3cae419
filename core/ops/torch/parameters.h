#pragma once

#include "base/monitor.h"
#include "hardware/torch/inventory.h"
#include "models/flat_buffers.h"
#include "ops/torch/tensor_file.h"

namespace headroom {

/// Fills an fp32 tensor from the plan's checkpoint, with any adapter merged. Any other tensor is a function of the
/// seed, its own name and the tensor before it.
void loadWeight(const at::Tensor& target, const ModelPlan& plan, TensorId id, std::int64_t seed,
                const at::Tensor& prior = {});

/// A part of a flat buffer as a tensor of its own. It keeps the buffer alive, and autograd does not take it for a view.
at::Tensor tensorWithin(const at::Tensor& buffer, std::int64_t first, at::IntArrayRef shape);

/// The weights of a planned model, in fp32 on one device, in flat buffers by block.
class Parameters {
public:
    Parameters(const ModelPlan& plan, c10::Device device, std::int64_t seed, const Monitor& monitor = {});

    /// Undefined for noTensor, and for a tensor of another stage.
    [[nodiscard]] at::Tensor operator[](TensorId id) const;
    [[nodiscard]] const TensorSpec& specOf(TensorId id) const;

    [[nodiscard]] const ModelPlan& plan() const { return plan_; }
    [[nodiscard]] c10::Device device() const { return device_; }
    [[nodiscard]] const std::vector<FlatBuffer>& buffers() const { return buffers_; }
    [[nodiscard]] AllocationTag tagOf(Block block, TensorKind kind) const;

    /// Those that train. They require gradients; no others do.
    [[nodiscard]] std::vector<TensorId> trainedIds() const;
    [[nodiscard]] NamedTensors named(bool trained) const;

    /// Over the last dimension, in fp32.
    [[nodiscard]] at::Tensor layerNorm(const at::Tensor& input, const Affine& layer, double epsilon) const;
    [[nodiscard]] at::Tensor as(TensorId id, at::ScalarType type) const;

private:
    const ModelPlan& plan_;
    c10::Device device_;
    std::vector<FlatBuffer> buffers_;
    std::vector<at::Tensor> tensors_;
};

/// Memory for the gradients of all weights that train, laid out as the weights' flat buffers.
class FlatGradients {
public:
    struct Buffer {
        const FlatBuffer* layout;
        at::Tensor values;
    };

    explicit FlatGradients(const Parameters& parameters);

    /// Zeroes them, and makes them the weights' gradients, for micro-batches to add to. Those keep the memory alive.
    void hold() const;
    /// From the input up.
    [[nodiscard]] const std::vector<Buffer>& buffers() const { return buffers_; }

private:
    const Parameters& parameters_;
    std::vector<Buffer> buffers_;
};

} // namespace headroom
