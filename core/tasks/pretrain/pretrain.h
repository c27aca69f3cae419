#pragma once

#include "tasks/task.h"

namespace headroom {

const Task& pretrainTask();

struct PretrainSpec {
    std::int64_t groups = 0;
    std::int64_t codes = 0;     ///< In each group.
    std::int64_t codeWidth = 0; ///< Of all groups together.
    std::int64_t projectedWidth = 0;
    std::int64_t negatives = 0;
    double temperature = 0;
    double diversityWeight = 0;
    double featureDropout = 0;
};

struct ContrastiveHead {
    PretrainSpec spec;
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

inline const PretrainSpec& pretrainSpecOf(const ModelPlan& model) {
    return model.head().partsAs<ContrastiveHead>().spec;
}

inline double gumbelTemperature(const TaskSettings& task, std::int64_t step) {
    return std::max(task.gumbelStart * std::pow(task.gumbelDecay, step - 1), task.gumbelEnd);
}

/// `HeadOps` adds this head's own operations to `Ops`.
template <typename HeadOps, typename Ops>
typename Ops::Tensor codeScoresOf(const Network<Ops>& network, const HeadLayout& layout,
                                  const typename Ops::Tensor& features) {
    const HeadOps ops(network.ops(), layout);
    const auto& head = layout.partsAs<ContrastiveHead>();
    const double rate = network.plan().spec.dropout.everywhere.value_or(head.spec.featureDropout);
    return ops.linearFp32(ops.maskedRows(ops.dropout(features, network.site(headBlock, "quantiser", rate))),
                          head.codeScores);
}

/// A ContrastiveRow for each clip. Only masked frames are quantised and projected.
template <typename HeadOps, typename Ops>
typename Ops::Tensor contrastiveOutputs(const Network<Ops>& network, const HeadLayout& layout,
                                        const Flow<typename Ops::Tensor>& flow) {
    using Tensor = typename Ops::Tensor;
    const HeadOps ops(network.ops(), layout);
    const auto& head = layout.partsAs<ContrastiveHead>();
    const Tensor scores = codeScoresOf<HeadOps>(network, layout, flow.features);
    const Tensor usage = ops.codeUsage(scores);
    const auto [vectors, codes] = ops.quantise(scores, head.codebook);
    const Tensor targets = ops.linearFp32(vectors, head.projectCodes);
    const Tensor guesses = ops.linearFp32(ops.maskedRows(flow.state), head.projectContext);
    return ops.add(usage, ops.contrast(guesses, targets, codes));
}

} // namespace headroom
