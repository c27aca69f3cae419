#include "base/format.h"
#include "base/text.h"
#include "tasks/multilabel/multilabel.h"

namespace headroom {
namespace {

constexpr std::size_t firstTagColumn = 2;

class TagScorer final : public Scorer {
public:
    TagScorer(const ScoredClips& scored, Scoring scoring)
        : Scorer(scored, scoring), outcomes_(labels().size()), thresholds_(labels().size(), usualThreshold) {}

    void chooseThresholds() override {
        Thresholds best;
        for (std::size_t tag = 0; tag < labels().size(); ++tag) {
            best[labels()[tag]] = TagRanking(outcomes_[tag]).bestThreshold();
        }
        useThresholds(best);
    }

    void useThresholds(const Thresholds& thresholds) override {
        for (std::size_t tag = 0; tag < labels().size(); ++tag) {
            thresholds_[tag] = thresholdOf(thresholds, labels()[tag]);
            for (TagOutcome& outcome : outcomes_[tag]) {
                outcome.isPredicted = outcome.probability > thresholds_[tag];
            }
        }
        rewriteTable([this](std::size_t row) { return cellsOf(row); });
    }

private:
    [[nodiscard]] Cells header() const override {
        Cells cells{"tags", "prediction"};
        for (const std::string& label : labels()) {
            cells.push_back("p(" + label + ")");
        }
        cells.emplace_back("loss");
        return cells;
    }

    Cells take(const Target& target, std::span<const float> outputs) override {
        double loss = 0;
        for (std::size_t tag = 0; tag < labels().size(); ++tag) {
            const bool isTrue = std::ranges::binary_search(target.tokens, static_cast<std::int64_t>(tag));
            const double against = isTrue ? -outputs[tag] : outputs[tag];
            const float probability = tagProbability(outputs[tag]);
            loss += std::max(against, 0.0) + std::log1p(std::exp(-std::abs(against)));
            outcomes_[tag].push_back({probability, isTrue, probability > thresholds_[tag]});
        }
        losses_.push_back(loss / static_cast<double>(labels().size()));
        return isHeldOut() ? cellsOf(losses_.size() - 1) : Cells();
    }

    [[nodiscard]] Cells cellsOf(std::size_t row) const {
        std::vector<std::int64_t> truth;
        std::vector<std::int64_t> prediction;
        Cells cells(firstTagColumn);
        for (std::int64_t tag = 0; const std::vector<TagOutcome>& own : outcomes_) {
            truth.insert(truth.end(), own[row].isTrue ? 1 : 0, tag);
            prediction.insert(prediction.end(), own[row].isPredicted ? 1 : 0, tag++);
            cells.push_back(fmt::to_string(own[row].probability));
        }
        cells[0] = spellTags(labels(), truth);
        cells[1] = spellTags(labels(), prediction);
        cells.push_back(numberCell(losses_[row]));
        return cells;
    }

    [[nodiscard]] Scores sumUp() const override {
        Scores scores;
        std::vector<TagScores> tags;
        for (std::size_t tag = 0; tag < labels().size(); ++tag) {
            tags.push_back(TagRanking(outcomes_[tag]).scores(std::array{1.0}));
            scores.thresholds[labels()[tag]] = thresholds_[tag];
            scores.tables["tag_clips"].push_back({static_cast<std::size_t>(tags.back().tally.clips)});
        }
        scores.metrics = tagMetricsOf(tags);
        scores.metrics["loss"] = std::reduce(losses_.begin(), losses_.end()) / clips();
        // A step's few clips say little of each tag.
        return isHeldOut() ? scores
                           : Scores{.metrics = {{"loss", scores.of("loss")}, {"micro_f1", scores.of("micro_f1")}}};
    }

    std::vector<std::vector<TagOutcome>> outcomes_; ///< By the tag, and then the row.
    std::vector<double> thresholds_;
    std::vector<double> losses_;
};

/// Goes by the tags' order and not by the separator, which a tag's name may have too.
void markListed(const ScoreRows& rows, std::size_t row, std::size_t own, ScoredClip& clip, bool TagOutcome::*mark) {
    const std::string list = rows.text(row, own) + ";";
    std::string_view rest = list.size() > 1 ? std::string_view(list) : std::string_view();
    for (std::size_t tag = 0; const std::string& name : *clip.tagNames) {
        if (rest.starts_with(name) && rest.substr(name.size()).starts_with(';')) {
            clip.tags[tag].*mark = true;
            rest.remove_prefix(name.size() + 1);
        }
        ++tag;
    }
    if (!rest.empty()) {
        rows.refuseCell(row, own, "a list of the model's tags in their order");
    }
}

} // namespace

float tagProbability(float logit) {
    return std::isnan(logit) ? 0 : static_cast<float>(sigmoidOf(logit)); // NaN cannot be ranked.
}

std::string spellTags(const std::vector<std::string>& labels, const std::vector<std::int64_t>& places) {
    std::string text;
    for (const std::int64_t place : places) {
        text.append(text.empty() ? "" : ";").append(labels[static_cast<std::size_t>(place)]);
    }
    return text;
}

std::unique_ptr<Scorer> makeTagScorer(const ScoredClips& scored, Scoring scoring) {
    return std::make_unique<TagScorer>(scored, scoring);
}

void readTagScores(const ScoreRows& rows, std::vector<ScoredClip>& clips) {
    const auto names = std::make_shared<std::vector<std::string>>();
    for (std::size_t own = firstTagColumn; rows.column(own).starts_with("p("); ++own) {
        const std::string column = rows.column(own);
        names->push_back(printable(column.substr(2, column.size() - 3)));
    }
    for (std::size_t row = 0; row < clips.size(); ++row) {
        ScoredClip& clip = clips[row];
        clip.truth = rows.text(row, 0);
        clip.prediction = rows.text(row, 1);
        clip.loss = rows.number(row, rows.columns() - 1);
        clip.tagNames = names;
        for (std::size_t tag = 0; tag < names->size(); ++tag) {
            clip.tags.push_back({static_cast<float>(rows.number(row, firstTagColumn + tag))});
        }
        markListed(rows, row, 0, clip, &TagOutcome::isTrue);
        markListed(rows, row, 1, clip, &TagOutcome::isPredicted);
    }
}

} // namespace headroom
