#pragma once

// The least that a task is: one number for each clip, learned by its absolute error.

#include "tasks/torch/task_kernels.h"

namespace headroom::test {

template <typename Ops>
typename Ops::Tensor toyOutputs(const Network<Ops>& network, const HeadLayout& layout,
                                const typename Ops::Tensor& input) {
    const Ops& ops = network.ops();
    return ops.linearFp32(ops.pool(input, Pooling::Mean), layout.partsAs<Affine>());
}

class ToyScorer final : public Scorer {
public:
    ToyScorer(const ScoredClips& scored, Scoring scoring) : Scorer(scored, scoring) {}

private:
    [[nodiscard]] Cells header() const override { return {"absolute_error"}; }

    Cells take(const Target& target, std::span<const float> outputs) override {
        const double error = std::abs(outputs.front() - target.values.front());
        sum_ += error;
        return {numberCell(error)};
    }

    [[nodiscard]] Scores sumUp() const override { return {.metrics = {{"absolute_error", sum_ / clips()}}}; }

    double sum_ = 0;
};

struct ToyTask final : Task {
    ToyTask()
        : Task({.name = "toy",
                .answer = Answer::Numbers,
                .keys = {"task.targets"},
                .metrics = {{"absolute_error", "absolute error"}},
                .tableMetrics = {"absolute_error"},
                .charts = {{"absolute_error", "Absolute error"}, {{"absolute_error", "validation"}}}}) {}

    void readTargets(TargetReader& reader) const override {
        reader.chooseColumns("number", {"arousal"}, 1, 1);
        reader.targets.labels = reader.targets.columns;
        reader.forEachClip([&](const Clip& clip, Target& target) {
            target.values = {TargetReader::numberOf(clip, reader.targets.columns.front())};
        });
    }

    void layOutHead(HeadLayout& head, TensorList& tensors, const ModelSpec& spec) const override {
        head.parts = tensors.addUniformLinear("toy_head", headBlock, spec.hidden, 1);
    }

    [[nodiscard]] FakeTensor fakeOutputs(const Network<FakeOps>& network, const HeadLayout& head,
                                         const Flow<FakeTensor>& flow) const override {
        return toyOutputs(network, head, flow.state);
    }

    [[nodiscard]] std::unique_ptr<Scorer> makeScorer(const ScoredClips& scored, Scoring scoring) const override {
        return std::make_unique<ToyScorer>(scored, scoring);
    }

    [[nodiscard]] bool wrote(const ScoreRows& rows) const override { return rows.column(0) == "absolute_error"; }

    void readScores(const ScoreRows& rows, std::vector<ScoredClip>& clips) const override {
        for (std::size_t row = 0; row < clips.size(); ++row) {
            clips[row].loss = rows.number(row, 0);
        }
    }

    [[nodiscard]] Metrics metricsOfSums(double /*clips*/, double loss,
                                        std::span<const double> /*terms*/) const override {
        return {{"absolute_error", loss}};
    }
};

struct ToyKernels final : TaskKernels {
    [[nodiscard]] at::Tensor outputs(const Network<TensorOps>& network, const HeadLayout& head,
                                     const Flow<at::Tensor>& flow) const override {
        return toyOutputs(network, head, flow.state);
    }

    [[nodiscard]] at::Tensor sums(const JobTask& task, const ClipIds& clips, const Outputs& outputs) const override {
        return outputs.values.sub(truthOf(task, clips, outputs)).abs().sum(at::kDouble);
    }
};

} // namespace headroom::test
