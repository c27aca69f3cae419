#pragma once

// The heads' operations in order, over tensors or over sizes as in models/network.h. They are all in fp32.

#include "models/network.h"

namespace headroom {

template <typename Ops>
class Heads {
public:
    using Tensor = typename Ops::Tensor;

    /// The network must outlive it.
    explicit Heads(const Network<Ops>& network)
        : network_(network), ops_(network.ops()), layout_(network.plan().head.value()) {}

    /// A row for each clip, or for CTC each frame. The top tap is read as a model cut there would give it.
    [[nodiscard]] Tensor outputs(Flow<Tensor> flow) const {
        flow.state = Tensor();
        flow.taps.back() = network_.finalNorm(flow.taps.back());
        flow.state = flow.taps.size() == 1 ? flow.taps.front() : ops_.mix(flow.taps, layout_.tapWeights);
        return std::visit([&](const auto& head) { return this->run(head, flow); }, layout_.parts);
    }

    /// A contrastive head's outputs with only the frames and the usage of codes, which need no layer.
    [[nodiscard]] Tensor codeUsage(const Tensor& features) const { return ops_.codeUsage(codeScores(features)); }

private:
    /// Log-probabilities, a multi-label model's logits, or the numbers of a regression.
    [[nodiscard]] Tensor run(const PooledHead& head, const Flow<Tensor>& flow) const {
        Tensor state = ops_.clipDropout(pool(head, flow.state), network_.site(headBlock, "pooled", layout_.dropout));
        if (head.dense.weight != noTensor) {
            state = ops_.clipDropout(ops_.activate(ops_.linearFp32(state, head.dense), Activation::Tanh),
                                     network_.site(headBlock, "dense", layout_.dropout));
        }
        state = ops_.linearFp32(state, head.output);
        return layout_.task.kind == TaskKind::Classify && !network_.plan().spec.multiLabel ? ops_.logSoftmax(state)
                                                                                           : state;
    }

    [[nodiscard]] Tensor pool(const PooledHead& head, const Tensor& input) const {
        const Tensor frames = head.projector.weight == noTensor ? input : ops_.linearFp32(input, head.projector);
        return head.attention.weight == noTensor ? ops_.pool(frames, layout_.task.pooling)
                                                 : ops_.weightedPool(frames, ops_.linearFp32(frames, head.attention));
    }

    /// Embeddings or, in training, cosines with each speaker. The convs run along the whole pack, and the rows where
    /// they span two clips are not pooled.
    [[nodiscard]] Tensor run(const XVectorHead& head, const Flow<Tensor>& flow) const {
        Tensor state = ops_.linearFp32(flow.state, head.projector);
        for (std::size_t i = 0; i < head.delays.size(); ++i) {
            state = ops_.linearFp32(ops_.withNeighbours(state, network_.plan().spec.delays[i]), head.delays[i]);
            state = ops_.activate(state, Activation::Relu);
        }
        state = ops_.linearFp32(ops_.poolShortened(state), head.embedding);
        return network_.isTraining() ? ops_.cosines(ops_.linearFp32(state, head.output), head.speakers) : state;
    }

    /// Log-probabilities.
    [[nodiscard]] Tensor run(const CtcHead& head, const Flow<Tensor>& flow) const {
        return ops_.logSoftmax(ops_.linearFp32(
            ops_.dropout(flow.state, network_.site(headBlock, "frames", layout_.dropout)), head.output));
    }

    /// A ContrastiveRow for each clip. Only masked frames are quantised and projected.
    [[nodiscard]] Tensor run(const ContrastiveHead& head, const Flow<Tensor>& flow) const {
        const Tensor scores = codeScores(flow.features);
        const Tensor usage = ops_.codeUsage(scores);
        const auto [vectors, codes] = ops_.quantise(scores, head.codebook);
        const Tensor targets = ops_.linearFp32(vectors, head.projectCodes);
        const Tensor guesses = ops_.linearFp32(ops_.maskedRows(flow.state), head.projectContext);
        return ops_.add(usage, ops_.contrast(guesses, targets, codes));
    }

    [[nodiscard]] Tensor codeScores(const Tensor& features) const {
        const DropoutSite site = network_.site(headBlock, "quantiser", network_.plan().spec.dropout.quantiser);
        return ops_.linearFp32(ops_.maskedRows(ops_.dropout(features, site)),
                               std::get<ContrastiveHead>(layout_.parts).codeScores);
    }

    const Network<Ops>& network_;
    const Ops& ops_;
    const HeadLayout& layout_;
};

} // namespace headroom
