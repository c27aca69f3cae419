#include "tasks/pretrain/pretrain.h"

#include "base/format.h"
#include "models/config_reader.h"
#include "models/span_mask.h"
#include "tasks/classify/classify.h"

namespace headroom {
namespace {

/// The memory of torch/pretrain_kernels.cpp.
class FakeContrastiveOps : public FakeOps {
public:
    FakeContrastiveOps(const FakeOps& ops, const HeadLayout& head)
        : FakeOps(ops), own_(head.partsAs<ContrastiveHead>().spec) {}

    /// The masks are random, so their expected size stands in.
    [[nodiscard]] Tensor maskedRows(const Tensor& input) const {
        std::int64_t rows = 0;
        for (const std::int64_t frames : pass_.ownFrames) {
            rows += expectedMasked(spec_.timeMask, frames);
        }
        return made(make(rows, input.width), {input}, {pass_.allocator.hold(8 * rows)});
    }

    [[nodiscard]] Tensor codeUsage(const Tensor& scores) const {
        const Tensor shares = activate(scores, Activation::Tanh); // A softmax keeps the same.
        return made(make(std::ssize(pass_.frames), scores.width), {shares});
    }

    [[nodiscard]] std::pair<Tensor, Tensor> quantise(const Tensor& scores, TensorId codebook) const {
        const Tensor soft = pass_.training ? activate(copy(scores), Activation::Tanh) : Tensor();
        const Tensor chosen = made(like(scores), {soft});
        const Tensor vectors = made(make(scores.rows, own_.codeWidth), {chosen, weight(codebook)}, {chosen.memory});
        return {copy(vectors), make(scores.rows, own_.groups, 8)};
    }

    [[nodiscard]] Tensor contrast(const Tensor& guesses, const Tensor& targets, const Tensor& /*codes*/) const {
        const auto unit = [&](const Tensor& rows) {
            return made(like(rows), {rows}, {rows.memory}, {3 * rows.bytes()});
        };
        const Tensor left = unit(guesses);
        const Tensor right = unit(targets);
        // For each candidate: its place, whether it is the target's twin, and its log-probability.
        const std::int64_t candidates = own_.negatives + 1;
        const FakeAllocator::Held kept =
            pass_.allocator.hold(pass_.tape.isRecording() ? 13 * guesses.rows * candidates : 0);
        const std::int64_t most = expectedMasked(spec_.timeMask, pass_.longest);
        pass_.allocator.touch(4 * most * most + (pass_.tape.isRecording() ? 12 : 25) * most * candidates);
        return made(make(std::ssize(pass_.frames), own_.groups * own_.codes), {left, right},
                    {left.memory, right.memory, kept}, {4 * most * (most + candidates)});
    }

private:
    const PretrainSpec& own_;
};

constexpr double fewestCodesInUse = 1.5;

/// In each group of a sound codebook.
double leastCodesInUse(const PretrainSpec& spec) {
    return std::max(fewestCodesInUse, static_cast<double>(spec.codes) / 50);
}

class ContrastScorer final : public Scorer {
public:
    ContrastScorer(const ScoredClips& scored, Scoring scoring) : Scorer(scored, scoring) {}

private:
    using Row = ContrastiveRow;

    [[nodiscard]] Cells header() const override { return {"masked_frames", "contrastive_loss", "cosine_similarity"}; }

    Cells take(const Target& /*target*/, std::span<const float> outputs) override {
        sums_.resize(outputs.size());
        std::ranges::transform(sums_, outputs, sums_.begin(), std::plus());
        const float frames = outputs[Row::frames];
        return frames == 0 ? Cells{"0", "", ""}
                           : Cells{numberCell(frames), numberCell(outputs[Row::loss] / frames),
                                   numberCell(outputs[Row::cosine] / frames)};
    }

    [[nodiscard]] Scores sumUp() const override {
        const PretrainSpec& spec = pretrainSpecOf(model());
        const double frames = sums_[Row::frames];
        if (frames == 0) {
            return {};
        }
        double perplexity = 0;
        for (auto usage = std::span(sums_).subspan(Row::usage); !usage.empty();
             usage = usage.subspan(static_cast<std::size_t>(spec.codes))) {
            double entropy = 0;
            for (const double sum : usage.first(static_cast<std::size_t>(spec.codes))) {
                entropy -= sum > 0 ? sum / frames * std::log(sum / frames) : 0;
            }
            perplexity += std::exp(entropy);
        }
        const auto groups = static_cast<double>(spec.groups);
        const auto codes = static_cast<double>(spec.codes);
        // A few frames cannot show many codes. If held-out ones share a code, their loss means nothing however few.
        constexpr double framesPerCode = 10;
        const double leastInUse = std::clamp(frames / framesPerCode, fewestCodesInUse, leastCodesInUse(spec));
        const bool isJudged = isHeldOut() || frames >= framesPerCode * fewestCodesInUse;
        const double contrastive = sums_[Row::loss] / frames;
        return {.metrics = {{"loss", contrastive + spec.diversityWeight * (1 - perplexity / (groups * codes))},
                            {"accuracy", sums_[Row::correct] / frames},
                            {"contrastive_loss", contrastive},
                            {"cosine_similarity", sums_[Row::cosine] / frames},
                            {"perplexity", perplexity}},
                .collapsed = isJudged && perplexity < groups * leastInUse};
    }

    std::vector<double> sums_;
};

PretrainSpec readPretrainSpec(const ConfigReader& config) {
    return {.groups = config.size("num_codevector_groups", 2, 1, 64),
            .codes = config.size("num_codevectors_per_group", 320),
            .codeWidth = config.size("codevector_dim", 256),
            .projectedWidth = config.size("proj_codevector_dim", 256),
            .negatives = config.size("num_negatives", 100, 0),
            .temperature = config.share("contrastive_logits_temperature", 0.1, 1e3),
            .diversityWeight = config.share("diversity_loss_weight", 0.1, 1e3),
            .featureDropout = config.share("feat_quantizer_dropout", 0, mostDropout)};
}

class Pretraining final : public Task {
public:
    Pretraining()
        : Task({.name = "pretrain",
                .answer = Answer::None,
                .purpose = "pretrained encoder",
                .classEnding = "ForPreTraining",
                .storedHead = {{"quantizer.", "project_", "speaker_proj.", "label_emb", "layer_norm_for_extract."},
                               "the pretraining head"},
                .keys = {"task.gumbel_start", "task.gumbel_end", "task.gumbel_decay"},
                .metrics = {lossMetric(),
                            {.name = "cosine_similarity",
                             .title = "cosine similarity",
                             .higherIsBetter = true,
                             .lowest = -1,
                             .highest = 1},
                            // A collapse would win by this one.
                            {.name = "contrastive_loss", .title = "contrastive loss", .mayPickBest = false},
                            {.name = "perplexity",
                             .title = "perplexity",
                             .higherIsBetter = true,
                             .mayPickBest = false,
                             .decimals = 1},
                            accuracyMetric()},
                .tableMetrics = {"contrastive_loss", "cosine_similarity"},
                .charts = {.training = {"cosine_similarity", "Cosine"},
                           .validation = {{"cosine_similarity", "validation"}},
                           .loss = "contrastive_loss",
                           .health = "perplexity"},
                .clipColumns = {.truth = ""}}) {}

    void adaptSpec(ModelSpec& spec) const override { spec.weightedLayerSum = false; }

    void requireFit(const Experiment& experiment, const ModelPlan& encoder) const override {
        const ModelSpec& spec = encoder.spec;
        if (spec.timeMask.probability == 0) {
            refuse("Pretraining predicts masked frames, and this model masks none. Set model.time_mask = 0.65.");
        }
        if (encoder.selection.taps.size() > 1) {
            refuse("Pretraining reads one layer, and model.taps names {} layers. Name one.",
                   encoder.selection.taps.size());
        }
        if (const PretrainSpec own = readPretrainSpec(*spec.config);
            own.codeWidth % own.groups != 0 || own.negatives == 0 || own.temperature == 0) {
            refuse("{}: to pretrain, codevector_dim must be a multiple of num_codevector_groups, and num_negatives and "
                   "contrastive_logits_temperature above 0. Correct the config.",
                   experiment.model.source);
        }
    }

    void layOutHead(HeadLayout& head, TensorList& tensors, const ModelSpec& spec) const override {
        const PretrainSpec own = readPretrainSpec(*spec.config);
        const std::int64_t codes = own.groups * own.codes;
        head.parts =
            ContrastiveHead{own, tensors.addLinear("quantizer.weight_proj", headBlock, spec.frontEnd.width, codes, 1),
                            tensors.add({"quantizer.codevectors",
                                         {1, codes, own.codeWidth / own.groups},
                                         headBlock,
                                         {Initializer::Kind::Unit}}),
                            tensors.addUniformLinear("project_hid", headBlock, spec.hidden, own.projectedWidth),
                            tensors.addUniformLinear("project_q", headBlock, own.codeWidth, own.projectedWidth)};
        head.firstBoundToLabels = tensors.nextId();
        head.joining = Joining::Sum;
        head.isSelfSupervised = true;
    }

    [[nodiscard]] FakeTensor fakeOutputs(const Network<FakeOps>& network, const HeadLayout& head,
                                         const Flow<FakeTensor>& flow) const override {
        return contrastiveOutputs<FakeContrastiveOps>(network, head, flow);
    }

    [[nodiscard]] bool spansBatch(const TaskSettings& /*settings*/) const override { return true; }

    [[nodiscard]] std::unique_ptr<Scorer> makeScorer(const ScoredClips& scored, Scoring scoring) const override {
        return std::make_unique<ContrastScorer>(scored, scoring);
    }

    [[nodiscard]] bool rulesOutCollapse(const Metrics& metrics, const ModelPlan& model) const override {
        const PretrainSpec& spec = pretrainSpecOf(model);
        return valueOf(metrics, "perplexity") >= static_cast<double>(spec.groups) * leastCodesInUse(spec);
    }

    [[nodiscard]] std::string describeCollapse(std::int64_t step) const override {
        return fmt::format("The codebook has collapsed at step {}: nearly all frames take the same few codes, so a low "
                           "contrastive loss means nothing. Such a checkpoint is never the best. Lower "
                           "train.learning_rate, lengthen train.warmup, or raise the config's diversity_loss_weight.",
                           step);
    }

    [[nodiscard]] bool wrote(const ScoreRows& rows) const override {
        return rows.column(0) == "masked_frames" && rows.column(1) == "contrastive_loss";
    }

    void readScores(const ScoreRows& rows, std::vector<ScoredClip>& clips) const override {
        for (std::size_t row = 0; row < clips.size(); ++row) {
            const double frames = rows.number(row, 0);
            clips[row].loss = frames > 0 ? rows.number(row, 1) : 0;
            clips[row].terms = {frames, frames * clips[row].loss, frames > 0 ? frames * rows.number(row, 2) : 0};
        }
    }

    [[nodiscard]] Metrics metricsOfSums(double /*clips*/, double /*loss*/,
                                        std::span<const double> terms) const override {
        return {{"contrastive_loss", terms[1] / terms[0]}, {"cosine_similarity", terms[2] / terms[0]}};
    }

    void noteWeights(Job& job) const override {
        if (!job.model.files.weights.empty() && !job.model.hasStoredHead()) {
            job.notices.push_back(
                {"The checkpoint has no quantiser, so a new one is learned, and the first steps may harm the encoder. "
                 "To continue pretraining, take a checkpoint from before fine-tuning, or set train.unfreeze_at.",
                 true});
        }
    }
};

} // namespace

const Task& pretrainTask() {
    static const Pretraining task;
    return task;
}

} // namespace headroom
