#pragma once

// A transformer layer as two hand-written functions, one on each side of attention, so that any attention kernel can
// stand between them. Each casts its weights in one launch, and adds their gradients in fp32 to those that the step
// holds. ops/fake_fused.cpp has their memory, and must change with them.

#include "ops/torch/cuda/row_kernels.h"

namespace headroom {

/// Linear layers on one input, in one matmul of `type`. Several must lie end to end in memory, and one
/// after the first may lack its bias. With `passesInput` the
/// fp32 input follows their outputs, so that the gradient of a residual path is added without a launch.
Tensors fusedLinears(const at::Tensor& input, const std::vector<AffineTensors>& layers, at::ScalarType type,
                     bool passesInput = false);

/// A pre-norm layer's first norm, and then fusedLinears() with `passesInput`. Its backward pass comes last in the
/// layer, and launches what the layer's end has left in `sums`.
Tensors fusedNormedLinears(const at::Tensor& input, const AffineTensors& norm, double epsilon,
                           const std::vector<AffineTensors>& layers, at::ScalarType type,
                           const std::shared_ptr<ColumnSums>& sums);

/// In fp32, from any type.
at::Tensor fusedNorm(const at::Tensor& input, const AffineTensors& norm, double epsilon);

/// All of a layer that follows attention.
struct LayerEnd {
    AffineTensors output;
    AffineTensors expand;
    AffineTensors contract;
    AffineTensors middleNorm; ///< Before the feed-forward part.
    AffineTensors lastNorm;   ///< Undefined in a pre-norm layer.
    double epsilon = 0;
    Mask afterOutput;
    Mask afterGelu;
    Mask afterContract;
    std::shared_ptr<ColumnSums> sums; ///< Those of fusedNormedLinears(), if the layer starts with that.
};

/// `residual` is the layer's fp32 input, and `mixed` what attention gave. The matmuls have the type of `mixed`.
at::Tensor fusedLayerEnd(const at::Tensor& residual, const at::Tensor& mixed, const LayerEnd& layer);

} // namespace headroom
