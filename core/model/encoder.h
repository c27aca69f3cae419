#pragma once

#include "model/frozen_cache.h"
#include "model/pass_ops.h"

namespace headroom {

/// A micro-batch that has been through the encoder.
struct Encoded {
    Network<PassOps> network;         ///< For the head.
    std::vector<std::int64_t> frames; ///< Of each clip.
    std::vector<at::Tensor> taps;     ///< fp32 [rows of all clips, hidden], from the lowest tap up.
};

/// With a cache, the frozen prefix takes each clip alone, so a clip's frames are the same to the bit whether they
/// were kept or not.
Encoded encode(const Model& model, std::span<const Waveform> clips, const PassSettings& settings,
               FrozenCache* cache = nullptr);

/// The head's log-probabilities, fp32 [clips, labels].
inline at::Tensor classify(Encoded encoded) {
    return encoded.network.classify(std::move(encoded.taps));
}

} // namespace headroom
