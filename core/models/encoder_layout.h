#pragma once

// Where the parts of an encoder lie in its list of tensors.

#include "models/tensor_list.h"

namespace headroom {

struct FeedForwardLayout {
    Affine norm;
    Affine expand;
    Affine contract;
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
    FeedForwardLayout adapter; ///< MMS's, which follows the layer.

    [[nodiscard]] FeedForwardLayout feedForward() const { return {feedForwardNorm, expand, contract}; }
};

/// What a conformer's layer has besides the attention and the feed-forward part of a transformer's.
struct ConformerLayout {
    FeedForwardLayout first;
    Affine convNorm;
    Affine gatedConv;
    TensorId depthwise = noTensor;
    Affine depthwiseNorm;
    BatchNorm batchNorm;
    Affine lastConv;
    Affine lastNorm;
    Affine positionKeys; ///< A table of distances, or the projection of their sinusoids.
    TensorId contentBias = noTensor;
    TensorId positionBias = noTensor;
};

struct OutputAdapterLayout {
    struct Layer {
        Affine conv; ///< Where the layer attends, that of the residual path. Otherwise it has nothing else.
        Affine residualNorm;
        Affine attentionConv;
        LayerLayout transformer;
    };
    FeedForwardLayout feedForward;
    std::vector<Layer> layers;
};

struct EncoderLayout {
    std::any stem; ///< What only the architecture reads.
    TensorId maskVector = noTensor;
    std::vector<LayerLayout> layers;
    std::vector<ConformerLayout> conformerLayers;
    Affine finalNorm;                 ///< Of a pre-norm model. It is frozen with the top layer.
    TensorId positionBias = noTensor; ///< [buckets, heads]. It is layer 1's, and serves every layer.
    OutputAdapterLayout outputAdapter;
};

} // namespace headroom
