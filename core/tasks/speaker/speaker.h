#pragma once

#include "tasks/task.h"

namespace headroom {

const Task& speakerTask();

/// A conv over frames in the x-vector head.
struct DelaySpec {
    std::int64_t width = 0;
    std::int64_t kernel = 1;
    std::int64_t dilation = 1;

    [[nodiscard]] std::int64_t lostFrames() const { return (kernel - 1) * dilation; }
};

struct XVectorHead {
    std::vector<DelaySpec> shapes;
    std::int64_t lostFrames = 0; ///< What all those convs take off a clip.
    Affine projector;
    std::vector<Affine> delays;
    Affine embedding;
    Affine output;
    TensorId speakers = noTensor; ///< [width, speakers]
};

/// Embeddings or, in training, cosines with each speaker. The convs run along the whole pack, and the rows where they
/// span two clips are not pooled. `HeadOps` adds this head's own operations to `Ops`.
template <typename HeadOps, typename Ops>
typename Ops::Tensor xVectorOutputs(const Network<Ops>& network, const HeadLayout& layout,
                                    const typename Ops::Tensor& input) {
    const HeadOps ops(network.ops());
    const auto& head = layout.partsAs<XVectorHead>();
    typename Ops::Tensor state = ops.linearFp32(input, head.projector);
    for (std::size_t i = 0; i < head.delays.size(); ++i) {
        state = ops.linearFp32(ops.withNeighbours(state, head.shapes[i]), head.delays[i]);
        state = ops.activate(state, Activation::Relu);
    }
    state = ops.linearFp32(ops.poolShortened(state, head.lostFrames), head.embedding);
    if constexpr (TrainingOps<Ops>) {
        if (network.isTraining()) {
            return ops.cosines(ops.linearFp32(state, head.output), head.speakers);
        }
    }
    return state;
}

// In speaker_scores.cpp:
/// 0 if either is all zeros.
double cosineOf(std::span<const float> left, std::span<const float> right);
/// Where as many pairs of one speaker fall below the threshold as pairs of two reach it. Both lists have scores.
double equalErrorRate(std::vector<float> same, std::vector<float> different);
std::unique_ptr<Scorer> makeSpeakerScorer(const ScoredClips& scored);
void readSpeakerScores(const ScoreRows& rows, std::vector<ScoredClip>& clips);

} // namespace headroom
