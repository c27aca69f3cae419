#pragma once

#include "engine/train/frozen_cache.h"
#include "ops/torch/tensor_ops.h"

namespace headroom {

/// A micro-batch that has been through the encoder.
struct Encoded {
    Network<TensorOps> network; ///< For the head.
    Flow<at::Tensor> flow;    ///< Its taps are fp32 [rows of all clips, hidden].
};

/// Through the blocks that this rank has. With a cache, the CPU takes each clip alone through the frozen prefix, so its
/// frames are the same to the bit whether they were kept or not.
Encoded encode(const Model& model, std::span<const Waveform> clips, const PassSettings& settings,
               FrozenCache* cache = nullptr);

/// The same from what the stage below has made.
Encoded encode(const Model& model, BatchLengths lengths, Flow<at::Tensor> flow, const PassSettings& settings);

/// What a head gives for a micro-batch, in fp32.
struct Outputs {
    at::Tensor values;
    TensorOps ops;
    bool byFrame = false;

    /// A row of each clip, or of each of its frames.
    [[nodiscard]] std::vector<at::Tensor> byClip() const { return byFrame ? ops.clipsOf(values) : values.unbind(); }
    [[nodiscard]] Outputs onHost() const { return {values.detach().cpu(), ops, byFrame}; }
};

Outputs runHead(Encoded encoded);

/// After a pass that surveys: outputs whose sums are right in all that a loss needs of the whole step.
Outputs surveyHead(Encoded encoded);

} // namespace headroom
