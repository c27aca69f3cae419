#include "tasks/classify/classify.h"
#include "tasks/measures.h"

#include <numeric>

namespace headroom {
namespace {

double crossEntropy(std::span<const float> logProbabilities, const Target& target) {
    return -(target.values.empty()
                 ? logProbabilities[target.label]
                 : std::inner_product(logProbabilities.begin(), logProbabilities.end(), target.values.begin(), 0.0));
}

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
        ++confusion_[{target.label, predicted}];
        const double loss = crossEntropy(outputs, target);
        summedLoss_ += loss;
        Cells cells{target.text, labels()[predicted]};
        const auto shown = hasFewClasses() ? outputs : outputs.subspan(predicted, 1);
        for (const float output : shown.first(isHeldOut() ? shown.size() : 0)) {
            cells.push_back(numberCell(std::exp(output)));
        }
        cells.push_back(numberCell(loss));
        return cells;
    }

    [[nodiscard]] Scores sumUp() const override {
        const std::vector<ClassTally> classes = talliesOf(confusion_, labels().size());
        Scores scores{.metrics = {{"loss", summedLoss_ / clips()}, {"accuracy", accuracyOf(classes)}}};
        if (isHeldOut()) {
            scores.metrics.insert({{"unweighted_accuracy", meanRecallOf(classes)}, {"macro_f1", macroF1Of(classes)}});
            scores.tables[hasFewClasses() ? "confusion" : "confusion_cells"] = confusionCounts();
        }
        return scores;
    }

    /// As [truth][prediction]. With too many classes, the truth, prediction and count of each cell that has clips.
    [[nodiscard]] CountTable confusionCounts() const {
        CountTable table(hasFewClasses() ? labels().size() : 0, std::vector<std::size_t>(labels().size()));
        for (const auto& [cell, count] : confusion_) {
            if (hasFewClasses()) {
                table[cell.first][cell.second] = count;
            } else {
                table.push_back({cell.first, cell.second, count});
            }
        }
        return table;
    }

    Confusion confusion_;
    double summedLoss_ = 0;
};

} // namespace

std::unique_ptr<Scorer> makeClassScorer(const ScoredClips& scored, Scoring scoring) {
    return std::make_unique<ClassScorer>(scored, scoring);
}

} // namespace headroom
