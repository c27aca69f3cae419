#pragma once

#include "base/monitor.h"
#include "device/inventory.h"
#include "model/tensor_file.h"
#include "plan/model_plan.h"

namespace headroom {

/// The weights of a planned model, in fp32 on one device.
class Parameters {
public:
    /// Reads what the plan's checkpoint supplies. Any other tensor is a function of the seed and its own name.
    Parameters(const ModelPlan& plan, c10::Device device, std::int64_t seed, const Monitor& monitor = {});

    /// Undefined for noTensor.
    [[nodiscard]] at::Tensor operator[](TensorId id) const;
    [[nodiscard]] const TensorSpec& specOf(TensorId id) const;

    [[nodiscard]] AllocationTag tagOf(TensorId id, TensorKind kind) const;

    /// Those of the blocks that train. They require gradients; no others do.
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
