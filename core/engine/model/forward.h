#pragma once

#include "engine/model/frozen_cache.h"
#include "tasks/torch/task_kernels.h"

namespace headroom {

/// A micro-batch that has been through the encoder.
struct Encoded {
    Network<TensorOps> network; ///< For the head.
    Flow<at::Tensor> flow;      ///< Its taps are fp32 [rows of all clips, hidden].
};

/// Through the blocks that this rank has. With a cache, the CPU takes each clip alone through the frozen prefix, so its
/// frames are the same to the bit whether they were kept or not.
Encoded encode(const Model& model, std::span<const Waveform> clips, const PassSettings& settings,
               FrozenCache* cache = nullptr);

/// The same from what the stage below has made.
Encoded encode(const Model& model, BatchLengths lengths, Flow<at::Tensor> flow, const PassSettings& settings);

std::vector<Outputs> runHeads(Encoded encoded);
/// What the first head gives for each clip, then what the next one does, and so on.
std::vector<at::Tensor> runHeadsToHost(Encoded encoded);

/// After a step's first pass: outputs whose sums are exact in what the loss needs from the whole step.
std::vector<Outputs> firstPassHeads(Encoded encoded);

} // namespace headroom
