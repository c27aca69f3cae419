#include "plan/classifier_layout.h"

namespace headroom {

ClassifierLayout layOutClassifier(TensorList& tensors, const ModelSpec& spec, std::size_t taps, Pooling pooling,
                                  std::vector<std::string> labels) {
    ClassifierLayout layout{std::move(labels), pooling};
    if (taps > 1) {
        layout.tapWeights = tensors.add({"layer_weights",
                                         {static_cast<std::int64_t>(taps)},
                                         headBlock,
                                         {Initializer::Kind::Constant, 1.0 / static_cast<double>(taps)}});
    }
    const std::int64_t pooled = spec.projectorSize * (pooling == Pooling::Statistics ? 2 : 1);
    layout.projector =
        tensors.addLinear("projector", headBlock, spec.hidden, spec.projectorSize, spec.initializerRange);
    layout.classifier =
        tensors.addLinear("classifier", headBlock, pooled, std::ssize(layout.labels), spec.initializerRange);
    return layout;
}

} // namespace headroom
