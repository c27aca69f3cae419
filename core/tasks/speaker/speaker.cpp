#include "tasks/speaker/speaker.h"

#include "base/format.h"
#include "base/text.h"
#include "models/config_reader.h"
#include "ops/library_scratch.h"
#include "ops/onnx/onnx_ops.h"
#include "tasks/classify/classify.h"
#include "tasks/prediction.h"
#include "tasks/task_fit.h"

namespace headroom {
namespace {

/// The memory of torch/speaker_kernels.cpp.
class FakeXVectorOps : public FakeOps {
public:
    explicit FakeXVectorOps(const FakeOps& ops) : FakeOps(ops) {}

    [[nodiscard]] Tensor withNeighbours(const Tensor& input, const DelaySpec& delay) const {
        // Backward, each tap's gradient is made as long as the input, and added to the others'.
        return delay.kernel == 1 ? input
                                 : made(make(input.rows - delay.lostFrames(), input.width * delay.kernel), {input}, {},
                                        {input.bytes()});
    }

    [[nodiscard]] Tensor poolShortened(const Tensor& input, std::int64_t lost) const {
        if (poolsAtOnce()) {
            return pooledAtOnce(input, 2, true);
        }
        const std::int64_t clip = 4 * (pass_.longest - lost) * input.width;
        pass_.allocator.touch(rowSumScratch(pass_.device, pass_.longest, input.width));
        return made(make(std::ssize(pass_.frames), 2 * input.width), {input}, {input.memory},
                    {std::max(input.bytes(), 2 * clip - input.bytes())});
    }

    [[nodiscard]] Tensor cosines(const Tensor& input, TensorId columns) const {
        const Tensor matrix = weight(columns);
        const Tensor unit = made(like(matrix), {matrix}, {}, {3 * matrix.bytes()});
        return made(make(input.rows, matrix.width), {input, unit}, {input.memory, like(input).memory, unit.memory});
    }
};

/// The same as nodes.
class OnnxXVectorOps : public OnnxOps {
public:
    explicit OnnxXVectorOps(const OnnxOps& ops) : OnnxOps(ops) {}

    [[nodiscard]] static Tensor withNeighbours(const Tensor& input, const DelaySpec& delay) {
        const Tensor rows = input.size(0) - delay.lostFrames();
        std::vector<Tensor> taps;
        for (std::int64_t first = 0; first <= delay.lostFrames(); first += delay.dilation) {
            taps.push_back(input.slice(0, first, rows + first));
        }
        return concatenated(taps, 1);
    }

    /// With one clip, the lost frames are gone already.
    [[nodiscard]] static Tensor poolShortened(const Tensor& input, std::int64_t /*lost*/) {
        return concatenated({input.mean(), input.variance(1).apply("Sqrt")}, 1);
    }
};

/// With no tensors yet.
XVectorHead xVectorShapeOf(const ConfigReader& config) {
    const auto widths = config.sizes("tdnn_dim", {512, 512, 512, 512, 1500}, 1 << 16);
    const auto kernels = config.sizes("tdnn_kernel", {5, 3, 3, 1, 1}, 64);
    const auto dilations = config.sizes("tdnn_dilation", {1, 2, 3, 1, 1}, 64);
    config.require(kernels.size() >= widths.size() && dilations.size() >= widths.size(),
                   "tdnn_kernel and tdnn_dilation need an entry for each of tdnn_dim.");
    XVectorHead head;
    for (std::size_t i = 0; i < widths.size(); ++i) {
        head.shapes.push_back({widths[i], kernels[i], dilations[i]});
        head.lostFrames += head.shapes.back().lostFrames();
    }
    return head;
}

class SpeakerEmbedding final : public Task {
public:
    SpeakerEmbedding()
        : Task({.name = "speaker",
                .answer = Answer::Embedding,
                .purpose = "speaker embeddings",
                .classEnding = "ForXVector",
                .storedHead = {{"projector.", "tdnn.", "feature_extractor.weight", "feature_extractor.bias",
                                "classifier.", "objective."}},
                .keys = {"task.targets", "task.margin", "task.scale"},
                .metrics = {{.name = "equal_error_rate", .title = "equal error rate", .isShare = true, .highest = 1}},
                .tableMetrics = {"equal_error_rate"},
                .charts = {{"accuracy", "Accuracy, %"}, {{"equal_error_rate", "validation's equal error rate"}}},
                .clipColumns = {.truth = "", .loss = "Error rate"}}) {}

    void readTargets(TargetReader& reader) const override {
        reader.chooseColumns("speaker", {reader.dataset.groupColumn, "speaker", "folder"}, 1, 1);
        const std::string& column = reader.targets.columns.front();
        const bool isGroup = column == reader.dataset.groupColumn; // Its merges apply.
        reader.forEachClip([&](const Clip& clip, Target& target) {
            target.text = isGroup ? clip.group.str() : TargetReader::cellOf(clip, column);
        });
    }

    [[nodiscard]] std::size_t likelyLabels(const TaskSettings& /*settings*/, LabelCounts counts) const override {
        return std::max<std::size_t>(counts.speakers > 0 ? counts.speakers : counts.stored, 2);
    }

    void fitLabels(const Job& job, JobTask& own, const ModelSpec& spec) const override {
        numberLabels(own.targets, countTexts(own.targets, job.split.train), spec);
    }

    void requireScorable(const Targets& targets, const ClipIds& ids, std::string_view what) const override {
        if (const std::size_t speakers = countTexts(targets, ids).size();
            !ids.empty() && (speakers < 2 || speakers == ids.size())) {
            refuse(
                "{} has {} of {}. An equal error rate needs two speakers, and two clips of one. Hold out more, as with "
                "data.validation_groups.",
                what, counted(ids.size(), "clip"), counted(speakers, "speaker"));
        }
    }

    void adaptSpec(ModelSpec& spec) const override {
        spec.leastFrames = xVectorShapeOf(*spec.config).lostFrames + 2; // A deviation needs two frames.
    }

    void layOutHead(HeadLayout& layout, TensorList& tensors, const ModelSpec& spec) const override {
        const auto linear = [&](const std::string& name, std::int64_t inputs, std::int64_t outputs) {
            return tensors.addLinear(name, headBlock, inputs, outputs, spec.initializerRange);
        };
        XVectorHead head = xVectorShapeOf(*spec.config);
        std::int64_t width = head.shapes.front().width;
        head.projector = linear("projector", spec.hidden, width);
        for (const DelaySpec& delay : head.shapes) {
            head.delays.push_back(
                linear(fmt::format("tdnn.{}.kernel", head.delays.size()), width * delay.kernel, delay.width));
            width = delay.width;
        }
        const std::int64_t embedding = spec.config->size("xvector_output_dim", 512);
        head.embedding = linear("feature_extractor", 2 * width, embedding);
        head.output = linear("classifier", embedding, embedding);
        layout.firstBoundToLabels = head.speakers = tensors.add(
            {"objective.weight", {embedding, std::ssize(layout.labels)}, headBlock, {Initializer::Kind::Normal, 1}});
        layout.parts = head;
    }

    [[nodiscard]] FakeTensor fakeOutputs(const Network<FakeOps>& network, const HeadLayout& head,
                                         const Flow<FakeTensor>& flow) const override {
        return xVectorOutputs<FakeXVectorOps>(network, head, flow.state);
    }

    [[nodiscard]] OnnxRows onnxOutputs(const Network<OnnxOps>& network, const HeadLayout& head,
                                       const Flow<OnnxValue>& flow) const override {
        return {xVectorOutputs<OnnxXVectorOps>(network, head, flow.state),
                network.plan().tensors[head.partsAs<XVectorHead>().embedding.weight].shape[0]};
    }

    /// A training step's outputs are cosines with its own speakers.
    [[nodiscard]] std::unique_ptr<Scorer> makeScorer(const ScoredClips& scored, Scoring scoring) const override {
        return scoring == Scoring::HeldOut ? makeSpeakerScorer(scored) : makeClassScorer(scored, scoring);
    }

    [[nodiscard]] bool wrote(const ScoreRows& rows) const override {
        return rows.column(0) == "speaker" && rows.column(1) == "embedding";
    }

    void readScores(const ScoreRows& rows, std::vector<ScoredClip>& clips) const override {
        readSpeakerScores(rows, clips);
    }

    [[nodiscard]] Metrics metricsOfSums(double /*clips*/, double /*loss*/,
                                        std::span<const double> terms) const override {
        return {{"equal_error_rate", (terms[0] / terms[1] + terms[2] / terms[3]) / 2}};
    }

    void interpret(Prediction& prediction, std::span<const float> outputs, const ModelPlan& /*model*/,
                   const Prediction& first) const override {
        prediction.embedding.assign(outputs.begin(), outputs.end());
        prediction.scores = {{similarityName, cosineOf(outputs, first.embedding)}};
    }

    [[nodiscard]] std::string resultInPython(const ModelPlan& /*model*/) const override {
        return "outputs.embeddings[0]";
    }
};

} // namespace

const Task& speakerTask() {
    static const SpeakerEmbedding task;
    return task;
}

} // namespace headroom
