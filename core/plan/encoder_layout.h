#pragma once

#include "plan/tensor_list.h"

namespace headroom {

/// What the names of the encoder's tensors start with.
constexpr std::string_view encoderPrefix = "wav2vec2.";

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
};

struct EncoderLayout {
    std::vector<ConvLayout> convs;
    Affine projectionNorm;
    Affine projection;
    TensorId maskVector = noTensor;
    TensorId positionalDirection = noTensor;
    TensorId positionalMagnitude = noTensor;
    TensorId positionalBias = noTensor;
    /// Before layer 1 in a post-norm model. After the top layer, and frozen with it, in a pre-norm model.
    Affine norm;
    std::vector<LayerLayout> layers;
};

/// Adds the encoder's tensors, up to and including `topLayer`.
EncoderLayout layOutEncoder(TensorList& tensors, const ModelSpec& spec, int topLayer);

} // namespace headroom
