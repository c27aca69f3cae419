#pragma once

#include "ops/fake_ops.h"
#include "tasks/clip_scores.h"
#include "tasks/scorer.h"

namespace headroom {

struct Prediction;

struct OnnxRows;
struct OnnxValue;

/// What is known of a head's labels before any target is read. Each is 0 where it is not.
struct LabelCounts {
    std::size_t stored = 0; ///< Of the checkpoint's own head for this task.
    std::size_t classes = 0;
    std::size_t speakers = 0;
};

/// What a model learns. Each has a folder beside this file, a line in registry/registry.cpp, and in its torch/ folder
/// a call of registerKernels() with its head and its loss over tensors.
class Task {
public:
    explicit Task(TaskInfo info) : info_(std::move(info)) {}
    virtual ~Task() = default;
    [[nodiscard]] const TaskInfo& info() const { return info_; }

    // Targets

    virtual void readTargets(TargetReader& /*reader*/) const {}
    [[nodiscard]] virtual std::size_t likelyLabels(const TaskSettings& settings, LabelCounts counts) const;
    /// Once the data is split, and before there is a model.
    virtual void fitLabels(const Job& /*job*/, JobTask& /*own*/, const ModelSpec& /*spec*/) const {}
    virtual void fitModel(Job& /*job*/, const JobTask& /*own*/, HeadLayout& /*head*/) const {}
    /// Before a trained head with these `known` labels reads the targets of other data. `labelMap` gives the head's
    /// name for one of the data's. Returns the places of the outputs to score, or none for all.
    virtual std::vector<std::size_t> matchLabels(Dataset& /*dataset*/, TaskSettings& /*settings*/,
                                                 const Renames& /*labelMap*/,
                                                 const std::vector<std::string>& /*known*/) const {
        return {};
    }
    /// Refuses held-out clips that its metrics cannot score. `what` names them.
    virtual void requireScorable(const Targets& /*targets*/, const ClipIds& /*ids*/, std::string_view /*what*/) const {}

    // The head and the loss

    virtual void adaptSpec(ModelSpec& /*spec*/) const {}
    /// Of a vocabulary that it makes from the data.
    [[nodiscard]] virtual TokenizerSpec newTokenizer() const { return {}; }
    /// Refuses settings that it cannot follow with this encoder.
    virtual void requireFit(const Experiment& /*experiment*/, const ModelPlan& /*encoder*/) const {}
    /// `head` has its settings, its labels and the weights of its taps.
    virtual void layOutHead(HeadLayout& head, TensorList& tensors, const ModelSpec& spec) const = 0;
    /// Of a task that pools. Empty if such a head can give just what a linear probe does.
    [[nodiscard]] virtual std::string whyNoProbe(const TaskSettings& /*settings*/, const ModelSpec& /*spec*/,
                                                 std::size_t /*outputs*/) const {
        return "Its task has no probe.";
    }
    /// Makes the head give that. Returns a learning rate at which no step moves it far.
    virtual double startFrom(const LinearFit& /*fit*/, const HeadLayout& /*head*/, TensorList& /*tensors*/) const {
        return usualLearningRate;
    }
    /// The head's forward pass over sizes. The flow's state is its input.
    [[nodiscard]] virtual FakeTensor fakeOutputs(const Network<FakeOps>& network, const HeadLayout& head,
                                                 const Flow<FakeTensor>& flow) const = 0;
    /// For a loss whose memory counts.
    [[nodiscard]] virtual FakeTensor fakeLoss(const FakeOps& /*ops*/, const HeadLayout& /*head*/,
                                              const FakeTensor& outputs) const {
        return outputs;
    }
    /// Whether the loss is no sum over clips, so that gradient accumulation needs a first pass for the totals.
    [[nodiscard]] virtual bool spansBatch(const TaskSettings& /*settings*/) const { return false; }

    // Metrics and predictions

    [[nodiscard]] virtual std::unique_ptr<Scorer> makeScorer(const ScoredClips& scored, Scoring scoring) const = 0;
    /// Whether the metrics prove that the model has not collapsed. Those of a few frames may prove neither.
    [[nodiscard]] virtual bool rulesOutCollapse(const Metrics& /*metrics*/, const ModelPlan& /*model*/) const {
        return true;
    }
    [[nodiscard]] virtual std::string describeCollapse(std::int64_t /*step*/) const { return {}; }
    /// Whether the table is of its scorer.
    [[nodiscard]] virtual bool wrote(const ScoreRows& /*rows*/) const { return false; }
    /// Completes the clip of each row.
    virtual void readScores(const ScoreRows& /*rows*/, std::vector<ScoredClip>& /*clips*/) const {}
    /// The table's metrics, from the number of clips, their mean loss and the sums of their terms. Where the answer is
    /// a class, the terms are a ClassTally for each.
    [[nodiscard]] virtual Metrics metricsOfSums(double /*clips*/, double loss,
                                                std::span<const double> /*terms*/) const {
        return {{"loss", loss}};
    }
    /// `first` is that of the first clip. Of a head with a row for each frame, `outputs` has each row's likeliest
    /// token.
    virtual void interpret(Prediction& prediction, std::span<const float> outputs, const ModelPlan& model,
                           const Prediction& first) const;

    // Checkpoints and exports

    /// Reads what a checkpoint of its class says of its head beside the class's name. It may name another task.
    virtual void readStoredSettings(TaskSettings& /*settings*/, const ModelSpec& /*spec*/) const {}
    virtual void readStoredHead(ModelSpec& /*spec*/, const ModelFiles& /*files*/) const {}
    /// Other settings that the checkpoint's head may have, where its tensors do not fit those of its config.
    [[nodiscard]] virtual std::optional<TaskSettings> otherStoredSettings(const ModelPlan& /*model*/) const {
        return std::nullopt;
    }
    /// Once the job has its checkpoint.
    virtual void noteWeights(Job& /*job*/) const {}
    /// Writes the labels into a config that has none.
    virtual void describeLabels(ModelFiles& files, const ModelPlan& model) const;
    /// The head's forward pass as nodes of an ONNX graph. Without one, that export is refused.
    [[nodiscard]] virtual OnnxRows onnxOutputs(const Network<OnnxOps>& network, const HeadLayout& head,
                                               const Flow<OnnxValue>& flow) const;
    virtual void describeExport(Json& /*config*/, const ModelPlan& /*model*/) const {}
    /// Empty where its class in Transformers gives the same outputs.
    [[nodiscard]] virtual std::string whyNoClass(const ModelPlan& /*model*/) const { return {}; }
    /// Python that makes a result of that class's `outputs`. Empty: the hidden states are the result.
    [[nodiscard]] virtual std::string resultInPython(const ModelPlan& /*model*/) const { return {}; }

private:
    TaskInfo info_;
};

/// The first is the default.
const std::vector<const Task*>& tasks();
/// For one from outside the core. Call it before any experiment is read, with an object that outlives them all.
void registerTask(const Task& task);

/// As taskInfo().
const Task& taskNamed(const std::string& name);

inline const Task& taskOf(const TaskSettings& settings) {
    return taskNamed(settings.kind);
}

/// The model has a head.
inline const Task& taskOf(const ModelPlan& model) {
    return taskOf(model.head().task);
}

/// Whether the loss of any of its heads does.
inline bool spansBatch(const ModelPlan& model) {
    return std::ranges::any_of(model.heads,
                               [](const HeadLayout& head) { return taskOf(head.task).spansBatch(head.task); });
}

} // namespace headroom
