#pragma once

// The transformer layers that architectures share. models/network.h has their forward pass.

#include "models/tensor_list.h"

namespace headroom {

struct LayerLayout {
    Affine query;
    Affine key;
    Affine value;
    Affine output;
    Affine attentionNorm;
    Affine expand;
    Affine contract;
    Affine feedForwardNorm;
    // What WavLM scales its position bias by:
    Affine gate;
    TensorId gateConstant = noTensor;
};

struct EncoderLayout {
    std::any stem; ///< What only the architecture reads.
    TensorId maskVector = noTensor;
    std::vector<LayerLayout> layers;
    Affine finalNorm;                 ///< Of a pre-norm model. It is frozen with the top layer.
    TensorId positionBias = noTensor; ///< [buckets, heads]. It is layer 1's, and serves every layer.
};

/// Reads the sizes of the layers, under the keys that Transformers' speech encoders share.
void readLayerConfig(ModelSpec& spec, const ConfigReader& config);
/// Adds the tensors of the layers up to the top tap, with their adapters.
void layOutLayers(EncoderLayout& layout, TensorList& tensors, const ModelSpec& spec, const Selection& selection);

} // namespace headroom
