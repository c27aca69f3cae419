#include "tasks/scorer.h"

#include "base/cell_text.h"
#include "base/format.h"
#include "base/text.h"
#include "tasks/ctc/vocabulary.h"
#include "tasks/measures.h"

namespace headroom {
namespace {

std::string numberCell(double value) {
    return fmt::format("{:.7g}", value);
}

double crossEntropy(std::span<const float> logProbabilities, const Target& target) {
    return -(target.values.empty()
                 ? logProbabilities[target.label]
                 : std::inner_product(logProbabilities.begin(), logProbabilities.end(), target.values.begin(), 0.0));
}

/// The mean over the classes, as BCEWithLogitsLoss has it.
double binaryCrossEntropy(std::span<const float> logits, std::size_t label) {
    double sum = -logits[label];
    for (const double logit : logits) {
        sum += std::max(logit, 0.0) + std::log1p(std::exp(-std::abs(logit)));
    }
    return sum / static_cast<double>(logits.size());
}

constexpr double fewestCodesInUse = 1.5;

/// In each group of a sound codebook.
double leastCodesInUse(const PretrainSpec& spec) {
    return std::max(fewestCodesInUse, static_cast<double>(spec.codes) / 50);
}

/// It also serves a speaker head's training steps, whose outputs are cosines.
class ClassScorer final : public Scorer {
public:
    ClassScorer(const ScoredClips& scored, Scoring scoring) : Scorer(scored, scoring) {}

private:
    [[nodiscard]] bool hasFewClasses() const { return labels().size() <= mostConfusedClasses; }

    [[nodiscard]] Cells header() const override {
        Cells cells{"label", "prediction"};
        if (hasFewClasses()) {
            for (const std::string& label : labels()) {
                cells.push_back("p(" + label + ")");
            }
        } else {
            cells.emplace_back("probability");
        }
        cells.emplace_back("loss");
        return cells;
    }

    Cells take(const Target& target, std::span<const float> outputs) override {
        const auto predicted = static_cast<std::size_t>(std::ranges::max_element(outputs) - outputs.begin());
        ++confusion_[target.label][predicted];
        const bool multiLabel = model().spec.multiLabel;
        const double loss = multiLabel ? binaryCrossEntropy(outputs, target.label) : crossEntropy(outputs, target);
        summedLoss_ += loss;
        Cells cells{target.text, labels()[predicted]};
        const auto shown = hasFewClasses() ? outputs : outputs.subspan(predicted, 1);
        for (const float output : shown.first(isHeldOut() ? shown.size() : 0)) {
            cells.push_back(numberCell(multiLabel ? sigmoidOf(output) : std::exp(output)));
        }
        cells.push_back(numberCell(loss));
        return cells;
    }

    [[nodiscard]] Scores sumUp() const override {
        const std::size_t size = isHeldOut() && hasFewClasses() ? labels().size() : 0;
        Scores scores{0, summedLoss_ / clips(), 0, 0, {size, std::vector<std::int64_t>(size)}};
        std::vector<ClassTally> classes(labels().size());
        for (const auto& [truth, row] : confusion_) {
            for (const auto& [predicted, times] : row) {
                const auto count = static_cast<double>(times);
                classes[truth].clips += count;
                classes[predicted].predicted += count;
                classes[truth].correct += predicted == truth ? count : 0;
                if (size > 0) {
                    scores.confusion[truth][predicted] = times;
                } else if (isHeldOut()) {
                    scores.confusionCells.push_back(
                        {static_cast<std::int64_t>(truth), static_cast<std::int64_t>(predicted), times});
                }
            }
        }
        scores.accuracy = accuracyOf(classes);
        scores.unweightedAccuracy = meanRecallOf(classes);
        if (isHeldOut()) {
            scores.others[Metric::MacroF1] = macroF1Of(classes);
        }
        return scores;
    }

    std::map<std::size_t, std::map<std::size_t, std::int64_t>> confusion_;
    double summedLoss_ = 0;
};

class RegressionScorer final : public Scorer {
public:
    RegressionScorer(const ScoredClips& scored, Scoring scoring) : Scorer(scored, scoring), sums_(labels().size()) {}

private:
    [[nodiscard]] Cells header() const override {
        Cells cells;
        for (const std::string& column : labels()) {
            cells.insert(cells.end(), {column, "predicted " + column});
        }
        return cells;
    }

    Cells take(const Target& target, std::span<const float> outputs) override {
        Cells cells;
        for (std::size_t i = 0; PairSums & sums : sums_) {
            const double guess = outputs[i];
            const double truth = target.values[i++];
            sums.add(truth, guess);
            cells.insert(cells.end(), {numberCell(truth), numberCell(guess)});
        }
        return cells;
    }

    [[nodiscard]] Scores sumUp() const override {
        Scores scores;
        for (const PairSums& sums : sums_) {
            const double error = sums.squaredError / clips();
            const double concordance = sums.concordance(clips());
            scores.columns.push_back({labels()[scores.columns.size()], concordance, error});
            scores.others[Metric::Concordance] += concordance / static_cast<double>(sums_.size());
            scores.others[Metric::MeanSquaredError] += error / static_cast<double>(sums_.size());
        }
        scores.loss = spansBatch(model().head.value().task) ? 1 - scores.of(Metric::Concordance)
                                                            : scores.of(Metric::MeanSquaredError);
        return scores;
    }

    std::vector<PairSums> sums_;
};

/// Held-out speakers have no row in the head, and so no loss. Their embeddings wait in main memory.
class SpeakerScorer final : public Scorer {
public:
    explicit SpeakerScorer(const ScoredClips& scored) : Scorer(scored, Scoring::HeldOut) {}

private:
    [[nodiscard]] Cells header() const override { return {"speaker", "embedding"}; }

    Cells take(const Target& target, std::span<const float> outputs) override {
        bySpeaker_[target.text].emplace_back(outputs.begin(), outputs.end());
        return {target.text, fmt::format("[{:.6g}]", fmt::join(outputs, " "))};
    }

    /// Every pair of a kind, or where there are more, an even sample of one to two million.
    [[nodiscard]] Scores sumUp() const override {
        std::vector<const std::vector<float>*> all;
        std::vector<std::size_t> speakerEnds;
        for (const auto& entry : bySpeaker_) {
            std::ranges::transform(entry.second, std::back_inserter(all),
                                   [](const auto& embedding) { return &embedding; });
            speakerEnds.resize(all.size(), all.size());
        }
        std::size_t samePairs = 0;
        for (std::size_t one = 0; one < all.size(); ++one) {
            samePairs += speakerEnds[one] - one - 1;
        }
        constexpr std::size_t mostPairs = 2'000'000;
        const std::size_t otherPairs = all.size() * (all.size() - 1) / 2 - samePairs;
        const auto sample = [&](std::vector<float>& cosines, std::size_t pairs, std::size_t one, std::size_t first,
                                std::size_t end) {
            const std::size_t stride = pairs / mostPairs + 1;
            for (std::size_t other = first + RandomKey(one).bits() % stride; other < end; other += stride) {
                cosines.push_back(static_cast<float>(cosineOf(*all[one], *all[other])));
            }
        };
        std::vector<float> same;
        std::vector<float> different;
        for (std::size_t one = 0; one < all.size(); ++one) {
            sample(same, samePairs, one, one + 1, speakerEnds[one]);
            sample(different, otherPairs, one, speakerEnds[one], all.size());
        }
        return same.empty() || different.empty()
                   ? Scores()
                   : Scores{.others = {{Metric::EqualErrorRate, equalErrorRate(same, different)}}};
    }

    std::map<std::string, std::vector<std::vector<float>>> bySpeaker_;
};

class TranscriptScorer final : public Scorer {
public:
    TranscriptScorer(const ScoredClips& scored, Scoring scoring)
        : Scorer(scored, scoring), vocabulary_(labels(), model().spec.blank, model().spec.tokenizer) {}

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

    [[nodiscard]] Cells header() const override { return {"text", "prediction", "word_errors", "character_errors"}; }

    Cells take(const Target& target, std::span<const float> outputs) override {
        const std::vector<std::string> words = splitList(vocabulary_.decode(outputs), ' ');
        const std::string text = fmt::to_string(fmt::join(words, " "));
        if (isHeldOut() && std::cmp_greater_equal(outputs.size() / labels().size(), framesNeeded(target.tokens))) {
            loss_.errors += ctcLoss(outputs, labels().size(), target.tokens, model().spec.blank);
            loss_.items += static_cast<double>(target.tokens.size());
        }
        return {target.text, text, words_.add(splitList(target.text, ' '), words),
                characters_.add(charactersOf(target.text), charactersOf(text))};
    }

    [[nodiscard]] Scores sumUp() const override {
        return {.loss = loss_.items > 0 ? loss_.errors / loss_.items : notANumber,
                .others = {{Metric::WordErrorRate, words_.errors / words_.items},
                           {Metric::CharacterErrorRate, characters_.errors / characters_.items}}};
    }

    Vocabulary vocabulary_;
    Rate loss_;
    Rate words_;
    Rate characters_;
};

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
        const PretrainSpec& spec = model().spec.pretrain;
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
        return {.loss = contrastive + spec.diversityWeight * (1 - perplexity / (groups * codes)),
                .accuracy = sums_[Row::correct] / frames,
                .others = {{Metric::ContrastiveLoss, contrastive},
                           {Metric::CosineSimilarity, sums_[Row::cosine] / frames},
                           {Metric::Perplexity, perplexity}},
                .collapsed = isJudged && perplexity < groups * leastInUse};
    }

    std::vector<double> sums_;
};

std::unique_ptr<Scorer> scorerOfTask(const ScoredClips& scored, Scoring scoring) {
    switch (scored.model.head.value().task.kind) {
    case TaskKind::Regress:
        return std::make_unique<RegressionScorer>(scored, scoring);
    case TaskKind::Ctc:
        return std::make_unique<TranscriptScorer>(scored, scoring);
    case TaskKind::Pretrain:
        return std::make_unique<ContrastScorer>(scored, scoring);
    case TaskKind::Speaker:
        if (scoring == Scoring::HeldOut) {
            return std::make_unique<SpeakerScorer>(scored);
        }
        break;
    case TaskKind::Classify:
        break;
    }
    return std::make_unique<ClassScorer>(scored, scoring);
}

} // namespace

void Scorer::add(std::size_t clip, std::span<const float> outputs) {
    ++clips_;
    isFinite_ = isFinite_ && std::ranges::all_of(outputs, [](float value) { return std::isfinite(value); });
    const Cells cells = take(scored_.targets.byClip[clip], outputs);
    const Clip& own = scored_.clips[clip];
    addRow({own.path, own.source().segment.suffix(), own.group}, cells);
}

void Scorer::addRow(Cells first, const Cells& rest) {
    if (isHeldOut_) {
        first.insert(first.end(), rest.begin(), rest.end());
        table_ += tableLine(first, separator_);
    }
}

Scores Scorer::totals() const {
    Scores scores = isFinite_ && clips_ > 0 ? sumUp() : Scores();
    scores.clips = clips_;
    return scores;
}

std::unique_ptr<Scorer> makeScorer(const ScoredClips& scored, Scoring scoring, char separator) {
    auto scorer = scorerOfTask(scored, scoring);
    scorer->separator_ = separator;
    scorer->addRow({"path", "segment", "group"}, scorer->header());
    return scorer;
}

bool usesCodebook(const Metrics& scores, const ModelSpec& spec) {
    const auto perplexity = scores.find(Metric::Perplexity);
    return perplexity != scores.end() &&
           perplexity->second >= static_cast<double>(spec.pretrain.groups) * leastCodesInUse(spec.pretrain);
}

} // namespace headroom
