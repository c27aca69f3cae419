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

/// The same from the block `first`, with the Flow::values() that another stage or a streamed pass has made.
Encoded encode(const Model& model, BatchLengths lengths, std::vector<at::Tensor> values, Block first,
               const PassSettings& settings);
/// Those that need no gradient become undefined.
std::vector<at::Tensor> learningOf(std::vector<at::Tensor> values);
/// Goes back from each value whose gradient is defined.
void backwardFrom(const std::vector<at::Tensor>& values, const std::vector<at::Tensor>& gradients);

std::vector<Outputs> runHeads(Encoded encoded);
/// What the first head gives for each clip, then what the next one does, and so on.
std::vector<at::Tensor> runHeadsToHost(Encoded encoded);

/// After a step's first pass: outputs whose sums are exact in what the loss needs from the whole step.
std::vector<Outputs> firstPassHeads(Encoded encoded);

} // namespace headroom
