#pragma once

#include "plan/tensor_list.h"

namespace headroom {

/// The head of Transformers' Wav2Vec2ForSequenceClassification: a mix of taps, a projector, pooling, a classifier.
struct ClassifierLayout {
    std::vector<std::string> labels; ///< In the order of the classifier's rows.
    Pooling pooling = Pooling::Mean;
    TensorId tapWeights = noTensor; ///< Absent with one tap.
    Affine projector;
    Affine classifier;
};

ClassifierLayout layOutClassifier(TensorList& tensors, const ModelSpec& spec, std::size_t taps, Pooling pooling,
                                  std::vector<std::string> labels);

} // namespace headroom
