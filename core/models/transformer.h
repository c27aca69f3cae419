#pragma once

// The transformer layers that architectures share. models/network.h has their forward pass.

#include "models/encoder_layout.h"

namespace headroom {

/// What Transformers calls the parts of a layer.
struct LayerNames {
    const char* layers = "encoder.layers.";
    const char* query = "attention.q_proj";
    const char* key = "attention.k_proj";
    const char* value = "attention.v_proj";
    const char* output = "attention.out_proj";
    const char* attentionNorm = "layer_norm";
    const char* expand = "feed_forward.intermediate_dense";
    const char* contract = "feed_forward.output_dense";
    const char* feedForwardNorm = "final_layer_norm";
    bool keyHasBias = true;

    /// The start of the names of this layer's tensors.
    [[nodiscard]] std::string startOf(const ModelSpec& spec, int layer) const;
};

/// Reads the sizes of the layers, under the keys that Transformers' speech encoders share.
void readLayerConfig(ModelSpec& spec, const ConfigReader& config);
/// Attention and the feed-forward part, under names that begin with `start`.
LayerLayout layOutLayer(TensorList& tensors, const ModelSpec& spec, const std::string& start, Block block,
                        const LayerNames& names);
/// A feed-forward part without its norm.
FeedForwardLayout layOutFeedForward(TensorList& tensors, const ModelSpec& spec, const std::string& start, Block block);
/// Adds the tensors of the layers up to the top tap, with their adapters.
void layOutLayers(EncoderLayout& layout, TensorList& tensors, const ModelSpec& spec, const Selection& selection,
                  const LayerNames& names = {});
/// Adds the vector that SpecAugment writes into masked frames, where the model needs one.
void layOutMaskVector(EncoderLayout& layout, TensorList& tensors, const ModelSpec& spec, Block block);

} // namespace headroom
