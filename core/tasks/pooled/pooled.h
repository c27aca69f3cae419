#pragma once

// The head that classes, tags and numbers share, with the tensor names of Transformers where it has them.

#include "tasks/task.h"

namespace headroom {

/// The projector comes before the pooling, and the dense layer after it.
struct PooledHead {
    Affine projector;
    Affine attention;
    Affine dense;
    Affine output;
};

inline StoredHeadNames pooledHeadNames() {
    return {{"projector.", "pooling.", "classifier."}};
}

/// A row for each clip, in fp32: log-probabilities, the logits of tags, or numbers.
template <typename Ops>
typename Ops::Tensor pooledOutputs(const Network<Ops>& network, const HeadLayout& layout,
                                   const typename Ops::Tensor& input) {
    using Tensor = typename Ops::Tensor;
    const Ops& ops = network.ops();
    const auto& head = layout.partsAs<PooledHead>();
    const auto pool = [&] {
        const Tensor frames = head.projector.weight == noTensor ? input : ops.linearFp32(input, head.projector);
        return head.attention.weight == noTensor ? ops.pool(frames, layout.task.pooling)
                                                 : ops.weightedPool(frames, ops.linearFp32(frames, head.attention));
    };
    Tensor state = ops.clipDropout(pool(), network.site(headBlock, "pooled", layout.dropout));
    if (head.dense.weight != noTensor) {
        state = ops.clipDropout(ops.activate(ops.linearFp32(state, head.dense), Activation::Tanh),
                                network.site(headBlock, "dense", layout.dropout));
    }
    state = ops.linearFp32(state, head.output);
    return layout.joining == Joining::LogProbabilities ? ops.logSoftmax(state) : state;
}

/// Transformers' problem_type.
enum class ProblemType { SingleLabel, MultiLabel, Regression };
ProblemType problemTypeOf(const ModelSpec& spec);

/// Refuses a label map with other names than the data's `own` and the model's `known`.
void requireKnownNames(const Renames& labelMap, const std::vector<std::string>& own,
                       const std::vector<std::string>& known);

class PooledTask : public Task {
public:
    using Task::Task;

    void layOutHead(HeadLayout& head, TensorList& tensors, const ModelSpec& spec) const override;
    [[nodiscard]] FakeTensor fakeOutputs(const Network<FakeOps>& network, const HeadLayout& head,
                                         const Flow<FakeTensor>& flow) const override {
        return pooledOutputs(network, head, flow.state);
    }
    [[nodiscard]] OnnxRows onnxOutputs(const Network<OnnxOps>& network, const HeadLayout& head,
                                       const Flow<OnnxValue>& flow) const override;
    [[nodiscard]] std::string whyNoProbe(const TaskSettings& settings, const ModelSpec& spec,
                                         std::size_t outputs) const override;
    double startFrom(const LinearFit& fit, const HeadLayout& head, TensorList& tensors) const override;
    void readStoredSettings(TaskSettings& settings, const ModelSpec& spec) const override;
    [[nodiscard]] std::optional<TaskSettings> otherStoredSettings(const ModelPlan& model) const override;
    [[nodiscard]] std::string whyNoClass(const ModelPlan& model) const override;

protected:
    /// As matchLabels(). Unless task.targets names the columns, those outputs are scored that the data has a column
    /// for.
    static std::vector<std::size_t> matchColumns(const Dataset& dataset, TaskSettings& task, const Renames& labelMap,
                                                 const std::vector<std::string>& known);
    /// Makes the columns the labels, and gives each clip their values. `then` may refuse a clip.
    static void readNumbers(TargetReader& reader, std::string_view what, std::size_t leastColumns,
                            const std::function<void(Target&)>& then = {});
};

} // namespace headroom
