#include "tasks/ctc/ctc.h"

#include "base/format.h"
#include "base/text.h"
#include "batches/crops.h"
#include "ops/onnx/onnx_ops.h"
#include "tasks/ctc/vocabulary.h"
#include "tasks/prediction.h"

namespace headroom {
namespace {

class TranscriptScorer final : public Scorer {
public:
    /// Phones are scored as words are, and their characters mean nothing.
    TranscriptScorer(const ScoredClips& scored, Scoring scoring, bool ofPhones)
        : Scorer(scored, scoring), vocabulary_(labels(), model().spec.blank, model().spec.tokenizer),
          ofPhones_(ofPhones) {}

private:
    struct Rate {
        double errors = 0;
        double items = 0;

        std::string add(const std::vector<std::string>& truth, const std::vector<std::string>& guess) {
            const std::size_t own = editDistance(truth, guess);
            errors += static_cast<double>(own);
            items += static_cast<double>(truth.size());
            return std::to_string(own);
        }
    };

    [[nodiscard]] Cells header() const override {
        return ofPhones_ ? Cells{"phones", "prediction", "phone_errors"}
                         : Cells{"text", "prediction", "word_errors", "character_errors"};
    }

    Cells take(const Target& target, std::span<const float> outputs) override {
        const std::vector<std::string> words = splitList(vocabulary_.decode(outputs), ' ');
        const std::string text = fmt::to_string(fmt::join(words, " "));
        if (isHeldOut() && std::cmp_greater_equal(outputs.size() / labels().size(), framesNeeded(target.tokens))) {
            loss_.errors += ctcLoss(outputs, labels().size(), target.tokens, model().spec.blank);
            loss_.items += static_cast<double>(target.tokens.size());
        }
        Cells cells{target.text, text, words_.add(splitList(target.text, ' '), words)};
        if (!ofPhones_) {
            cells.push_back(characters_.add(charactersOf(target.text), charactersOf(text)));
        }
        return cells;
    }

    [[nodiscard]] Scores sumUp() const override {
        Metrics metrics{{"loss", loss_.items > 0 ? loss_.errors / loss_.items : notANumber},
                        {ofPhones_ ? "phone_error_rate" : "word_error_rate", words_.errors / words_.items}};
        if (!ofPhones_) {
            metrics["character_error_rate"] = characters_.errors / characters_.items;
        }
        return {.metrics = metrics};
    }

    Vocabulary vocabulary_;
    bool ofPhones_;
    Rate loss_;
    Rate words_;
    Rate characters_;
};

void readWordErrors(const ScoreRows& rows, std::vector<ScoredClip>& clips) {
    for (std::size_t row = 0; row < clips.size(); ++row) {
        ScoredClip& clip = clips[row];
        clip.truth = rows.text(row, 0);
        clip.prediction = rows.text(row, 1);
        clip.loss = rows.number(row, 2);
        clip.terms = {clip.loss, static_cast<double>(splitList(clip.truth, ' ').size())};
    }
}

/// The memory of the loss in torch/ctc_kernels.cpp.
class FakeCtcOps : public FakeOps {
public:
    explicit FakeCtcOps(const FakeOps& ops) : FakeOps(ops) {}

    [[nodiscard]] Tensor loss(const CtcHead& head, const Tensor& outputs) const {
        if (!pass_.training) {
            return outputs;
        }
        const bool isFused = fastPaths().fusedHeads && !pass_.method.kernels.padded;
        const auto latticeOf = [&](std::int64_t frames) {
            const std::int64_t states = 2 * std::llround(head.tokensPerFrame * static_cast<double>(frames)) + 1;
            return 8 * (isFused ? (frames + 2) * states : frames * (states + outputs.width)); // With outputs in fp64.
        };
        std::int64_t lattices = 0;
        for (const std::int64_t frames : pass_.ownFrames) {
            lattices += latticeOf(frames);
        }
        if (isFused) { // Its forward pass makes the gradient.
            pass_.allocator.touch(lattices + outputs.bytes());
            return made(make(1, 1), {outputs});
        }
        return made(make(1, 1), {outputs}, {pass_.allocator.hold(lattices)}, {latticeOf(pass_.longest)});
    }
};

TaskInfo recognitionInfo() {
    return {.name = "ctc",
            .answer = Answer::Text,
            .purpose = "speech recogniser",
            .classEnding = "ForCTC",
            .storedHead = {{"lm_head."}, "the speech-recognition output layer"},
            .keys = {"task.targets", "task.head_dropout", "task.vocabulary", "task.strip"},
            .metrics = {{.name = "word_error_rate", .title = "word error rate", .isShare = true},
                        {.name = "character_error_rate", .title = "character error rate", .isShare = true},
                        lossMetric()},
            .tableMetrics = {"word_error_rate", "character_error_rate"},
            .charts = {{"word_error_rate", "Word errors, %"},
                       {{"word_error_rate", "validation"}, {"character_error_rate", "validation, characters"}}},
            .clipColumns = {.truth = "Transcript", .loss = "Word errors", .lossDecimals = 0}};
}

TaskInfo phonesInfo() {
    TaskInfo info = recognitionInfo();
    info.name = "phones";
    info.purpose = "phone recogniser";
    std::erase(info.keys, "task.strip");
    info.metrics = {{.name = "phone_error_rate", .title = "phone error rate", .isShare = true}, lossMetric()};
    info.tableMetrics = {"phone_error_rate"};
    info.charts = {{"phone_error_rate", "Phone errors, %"}, {{"phone_error_rate", "validation"}}};
    info.clipColumns = {.truth = "Phones", .loss = "Phone errors", .lossDecimals = 0};
    return info;
}

class Recognition : public Task {
public:
    using Task::Task;

    void readTargets(TargetReader& reader) const override { readTranscripts(reader); }

    [[nodiscard]] std::size_t likelyLabels(const TaskSettings& settings, LabelCounts counts) const override {
        constexpr std::size_t usualCharacters = 32;
        return counts.stored > 1 && settings.vocabulary != VocabularySource::Data ? counts.stored : usualCharacters;
    }

    void fitModel(Job& job, const JobTask& own, HeadLayout& head) const override {
        std::any_cast<CtcHead&>(head.parts).tokensPerFrame = fitTranscripts(job, own.targets, job.model.spec);
    }

    /// An output layer of phonemes serves both tasks.
    void adaptSpec(ModelSpec& spec) const override {
        spec.weightedLayerSum = false;
        if (spec.stored.task.answer() == Answer::Text && spec.tokenizer.phonemes) {
            spec.stored.task.kind = info().name;
        }
    }

    void layOutHead(HeadLayout& head, TensorList& tensors, const ModelSpec& spec) const override {
        head.dropout = head.task.headDropout.value_or(spec.dropout.head);
        head.joining = Joining::Frames;
        head.parts = CtcHead{
            tensors.addLinear("lm_head", headBlock, spec.hidden, std::ssize(head.labels), spec.initializerRange)};
    }

    [[nodiscard]] FakeTensor fakeOutputs(const Network<FakeOps>& network, const HeadLayout& head,
                                         const Flow<FakeTensor>& flow) const override {
        return ctcOutputs(network, head, flow.state);
    }

    [[nodiscard]] OnnxRows onnxOutputs(const Network<OnnxOps>& network, const HeadLayout& head,
                                       const Flow<OnnxValue>& flow) const override {
        return {ctcOutputs(network, head, flow.state), std::ssize(head.labels)};
    }

    [[nodiscard]] FakeTensor fakeLoss(const FakeOps& ops, const HeadLayout& head,
                                      const FakeTensor& outputs) const override {
        return FakeCtcOps(ops).loss(head.partsAs<CtcHead>(), outputs);
    }

    [[nodiscard]] std::unique_ptr<Scorer> makeScorer(const ScoredClips& scored, Scoring scoring) const override {
        return std::make_unique<TranscriptScorer>(scored, scoring, false);
    }

    [[nodiscard]] bool wrote(const ScoreRows& rows) const override {
        return rows.column(0) == "text" && rows.column(1) == "prediction";
    }

    void readScores(const ScoreRows& rows, std::vector<ScoredClip>& clips) const override {
        readWordErrors(rows, clips);
        for (std::size_t row = 0; row < clips.size(); ++row) {
            ScoredClip& clip = clips[row];
            clip.terms.insert(clip.terms.end(),
                              {rows.number(row, 3), static_cast<double>(charactersOf(clip.truth).size())});
        }
    }

    [[nodiscard]] Metrics metricsOfSums(double /*clips*/, double /*loss*/,
                                        std::span<const double> terms) const override {
        return {{"word_error_rate", terms[0] / terms[1]}, {"character_error_rate", terms[2] / terms[3]}};
    }

    void interpret(Prediction& prediction, std::span<const float> outputs, const ModelPlan& model,
                   const Prediction& /*first*/) const override {
        const Vocabulary vocabulary(model.head().labels, model.spec.blank, model.spec.tokenizer);
        const std::vector<std::size_t> path(outputs.begin(), outputs.end());
        prediction.label = vocabulary.decodePath(path);
        prediction.words =
            vocabulary.wordsOf(path, static_cast<double>(samplesPerOutputFrame(model.spec)) / model.spec.sampleRate);
    }

    /// A tokenizer that cannot be followed matters only to what uses the model's own output layer.
    void readStoredHead(ModelSpec& spec, const ModelFiles& files) const override {
        spec.labels.clear();
        spec.stored.hasVocabulary = !files.vocabulary.is_null();
        try {
            Tokenizer own = readTokenizer(files);
            spec.labels = std::move(own.tokens);
            spec.blank = own.blank;
            spec.tokenizer = std::move(own.spec);
        } catch (const Error& error) {
            spec.stored.whyNoTokens = error.what();
        }
    }

    void describeLabels(ModelFiles& files, const ModelPlan& model) const override {
        describeTokenizer(files, {model.spec.tokenizer, model.head().labels, model.spec.blank});
    }

    [[nodiscard]] std::string whyNoClass(const ModelPlan& model) const override {
        return model.selection.taps.size() > 1 ? "Transformers' CTC head reads one layer" : "";
    }

    [[nodiscard]] std::string resultInPython(const ModelPlan& /*model*/) const override {
        return "transformers.AutoTokenizer.from_pretrained(folder).decode(outputs.logits[0].argmax(1))";
    }
};

class PhoneRecognition final : public Recognition {
public:
    PhoneRecognition() : Recognition(phonesInfo()) {}

    void readTargets(TargetReader& reader) const override { readPhones(reader); }

    [[nodiscard]] TokenizerSpec newTokenizer() const override { return phoneTokenizerOf({}, {}); }

    [[nodiscard]] std::size_t likelyLabels(const TaskSettings& settings, LabelCounts counts) const override {
        constexpr std::size_t usualPhones = 64;
        return counts.stored > 1 && settings.vocabulary != VocabularySource::Data ? counts.stored : usualPhones;
    }

    void fitModel(Job& job, const JobTask& own, HeadLayout& head) const override {
        job.model.spec.tokenizer = phoneTokenizerOf(own.settings, job.model.spec);
        Recognition::fitModel(job, own, head);
    }

    [[nodiscard]] std::unique_ptr<Scorer> makeScorer(const ScoredClips& scored, Scoring scoring) const override {
        return std::make_unique<TranscriptScorer>(scored, scoring, true);
    }

    [[nodiscard]] bool wrote(const ScoreRows& rows) const override {
        return rows.column(0) == "phones" && rows.column(1) == "prediction";
    }

    void readScores(const ScoreRows& rows, std::vector<ScoredClip>& clips) const override {
        readWordErrors(rows, clips);
    }

    [[nodiscard]] Metrics metricsOfSums(double /*clips*/, double /*loss*/,
                                        std::span<const double> terms) const override {
        return {{"phone_error_rate", terms[0] / terms[1]}};
    }

    /// Its class in Transformers is that of any recogniser.
    void describeExport(Json& config, const ModelPlan& /*model*/) const override {
        config["headroom"]["task.kind"] = info().name;
    }
};

double logOfSum(double left, double right) {
    const double top = std::max(left, right);
    return top == -HUGE_VAL ? top : top + std::log1p(std::exp(std::min(left, right) - top));
}

} // namespace

double ctcLoss(std::span<const float> logProbabilities, std::size_t width, const std::vector<std::int64_t>& tokens,
               std::int64_t blank) {
    // A state for each token, with one for the blank before, between and after them.
    std::vector<double> paths(2 * tokens.size() + 1, -HUGE_VAL);
    paths[0] = 0;
    for (std::size_t row = 0; row < logProbabilities.size(); row += width) {
        for (std::size_t state = paths.size(); state-- > 0;) {
            const bool isToken = state % 2 == 1;
            double sum = state > 0 ? logOfSum(paths[state], paths[state - 1]) : paths[state];
            if (isToken && state > 1 && tokens[state / 2] != tokens[state / 2 - 1]) {
                sum = logOfSum(sum, paths[state - 2]);
            }
            paths[state] = sum + logProbabilities[row + static_cast<std::size_t>(isToken ? tokens[state / 2] : blank)];
        }
    }
    return -logOfSum(paths.back(), tokens.empty() ? -HUGE_VAL : paths[paths.size() - 2]);
}

const Task& ctcTask() {
    static const Recognition task(recognitionInfo());
    return task;
}

const Task& phonesTask() {
    static const PhoneRecognition task;
    return task;
}

} // namespace headroom
