#pragma once

// The heads, with the tensor names of Transformers' classes where they have one.

#include "models/tensor_list.h"

#include <variant>

namespace headroom {

/// For classes and numbers. The projector comes before the pooling, and the dense layer after it.
struct PooledHead {
    Affine projector;
    Affine attention;
    Affine dense;
    Affine output;
};

struct XVectorHead {
    Affine projector;
    std::vector<Affine> delays;
    Affine embedding;
    Affine output;
    TensorId speakers = noTensor; ///< [width, speakers]
};

struct CtcHead {
    Affine output;
};

struct ContrastiveHead {
    Affine codeScores;
    TensorId codebook = noTensor;
    Affine projectContext;
    Affine projectCodes;
};

/// The places in a clip's row of a contrastive head's outputs. Each is a sum over its masked frames.
struct ContrastiveRow {
    static constexpr std::size_t frames = 0;
    static constexpr std::size_t loss = 1;
    static constexpr std::size_t cosine = 2;
    static constexpr std::size_t correct = 3;
    static constexpr std::size_t usage = 4; ///< The first of one for each code.
};

struct HeadLayout {
    TaskSettings task;
    std::vector<std::string> labels; ///< The classes, columns, speakers or tokens, in the order of the output.
    double dropout = 0;
    TensorId tapWeights = noTensor; ///< Absent with one tap.
    std::variant<PooledHead, XVectorHead, CtcHead, ContrastiveHead> parts;
    /// The first tensor that is of no use with other labels. So are all after it.
    TensorId firstBoundToLabels = noTensor;
    double tokensPerFrame = 0.3; ///< Of the transcripts, which decide the memory of CTC's loss.
};

HeadLayout layOutHead(TensorList& tensors, const ModelSpec& spec, std::size_t taps, const TaskSettings& task,
                      std::vector<std::string> labels);

} // namespace headroom
