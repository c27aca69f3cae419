#pragma once

#include "base/monitor.h"
#include "hardware/torch/inventory.h"
#include "models/model_plan.h"
#include "ops/torch/tensor_file.h"

namespace headroom {

/// From the plan's checkpoint, with any adapter merged. Any other tensor is a function of the seed, its own name and
/// the tensor before it.
at::Tensor loadWeight(const ModelPlan& plan, TensorId id, c10::Device device, std::int64_t seed,
                      const at::Tensor& prior = {});

/// The weights of a planned model, in fp32 on one device.
class Parameters {
public:
    Parameters(const ModelPlan& plan, c10::Device device, std::int64_t seed, const Monitor& monitor = {});

    /// Undefined for noTensor, and for a tensor of another stage.
    [[nodiscard]] at::Tensor operator[](TensorId id) const;
    [[nodiscard]] const TensorSpec& specOf(TensorId id) const;

    [[nodiscard]] const ModelPlan& plan() const { return plan_; }
    [[nodiscard]] AllocationTag tagOf(TensorId id, TensorKind kind) const;

    /// Those that train. They require gradients; no others do.
    [[nodiscard]] std::vector<TensorId> trainedIds() const;
    [[nodiscard]] NamedTensors named(bool trained) const;

    /// Over the last dimension, in fp32.
    [[nodiscard]] at::Tensor layerNorm(const at::Tensor& input, const Affine& layer, double epsilon) const;
    [[nodiscard]] at::Tensor as(TensorId id, at::ScalarType type) const;

private:
    const ModelPlan& plan_;
    std::vector<at::Tensor> tensors_;
};

} // namespace headroom
