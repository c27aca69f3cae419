#pragma once

#include "models/tensor_list.h"

namespace headroom {

struct ConvLayout {
    Affine conv;
    Affine norm; ///< Absent after the first conv of a group-norm CNN.
};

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
    std::vector<ConvLayout> convs;
    Affine projectionNorm; ///< Some HuBERTs have none.
    Affine projection;
    TensorId maskVector = noTensor;
    TensorId positionalDirection = noTensor;
    TensorId positionalMagnitude = noTensor;
    TensorId positionalBias = noTensor;
    /// Before layer 1 in a post-norm model. After the top layer, and frozen with it, in a pre-norm model.
    Affine norm;
    std::vector<LayerLayout> layers;
    TensorId positionBias = noTensor; ///< [buckets, heads]. It is layer 1's, and serves every layer.
};

/// Adds the encoder's tensors, up to and including the top tap.
EncoderLayout layOutEncoder(TensorList& tensors, const ModelSpec& spec, const Selection& selection);

} // namespace headroom
