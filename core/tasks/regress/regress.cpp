#include "tasks/regress/regress.h"

#include "base/format.h"
#include "base/text.h"
#include "tasks/pooled/pooled.h"

namespace headroom {
namespace {

/// Sums over the clips of one column of a regression.
struct PairSums {
    double guess = 0;
    double truth = 0;
    double product = 0;
    double squaredError = 0;

    void add(double ownTruth, double ownGuess) {
        guess += ownGuess;
        truth += ownTruth;
        product += ownGuess * ownTruth;
        squaredError += std::pow(ownGuess - ownTruth, 2);
    }

    [[nodiscard]] double concordance(double clips) const {
        const double twiceCovariance = 2 * (product - guess * truth / clips) / clips;
        return twiceCovariance / std::max(twiceCovariance + squaredError / clips, 1e-12);
    }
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
            const Metrics own{{"concordance", sums.concordance(clips())},
                              {"mean_squared_error", sums.squaredError / clips()}};
            scores.columns.push_back({labels()[scores.columns.size()], own});
            for (const auto& [metric, value] : own) {
                scores.metrics[metric] += value / static_cast<double>(sums_.size());
            }
        }
        scores.metrics["loss"] = model().head().task.loss == RegressionLoss::Concordance
                                     ? 1 - scores.of("concordance")
                                     : scores.of("mean_squared_error");
        return scores;
    }

    std::vector<PairSums> sums_;
};

class Regression final : public PooledTask {
public:
    Regression()
        : PooledTask(
              {.name = "regress",
               .answer = Answer::Numbers,
               .purpose = "regression model",
               .classEnding = "ForSequenceClassification",
               .storedHead = pooledHeadNames(),
               .keys = {"task.targets", "task.pooling", "task.head", "task.head_dropout", "task.loss"},
               .metrics =
                   {lossMetric(),
                    {.name = "concordance", .title = "concordance", .higherIsBetter = true, .lowest = -1, .highest = 1},
                    {"mean_squared_error", "mean squared error"}},
               .tableMetrics = {"concordance", "mean_squared_error"},
               .charts = {{"concordance", "Concordance"}, {{"concordance", "validation"}}}}) {}

    void readTargets(TargetReader& reader) const override { readNumbers(reader, "number", 1); }

    std::vector<std::size_t> matchLabels(Dataset& dataset, TaskSettings& task, const Renames& labelMap,
                                         const std::vector<std::string>& known) const override {
        return matchColumns(dataset, task, labelMap, known);
    }

    /// The output starts at the mean, as a small rate would take many steps to reach an age or a rating.
    void fitModel(Job& job, const JobTask& own, HeadLayout& head) const override {
        std::vector<double> sums(own.targets.labels.size());
        for (const std::size_t id : job.split.train) {
            std::ranges::transform(sums, own.targets.byClip[id].values, sums.begin(), std::plus());
        }
        Initializer means;
        for (const double sum : sums) {
            means.each.push_back(static_cast<float>(sum / static_cast<double>(job.split.train.size())));
        }
        job.model.tensors.setInitializer(head.partsAs<PooledHead>().output.bias, means);
    }

    void requireFit(const Experiment& experiment, const ModelPlan& /*encoder*/) const override {
        if (spansBatch(experiment.task) && experiment.train.batch < 2) {
            refuse("Concordance compares the clips of a step, so train.batch must be 2 or more. It costs no memory.");
        }
    }

    [[nodiscard]] bool spansBatch(const TaskSettings& settings) const override {
        return settings.loss == RegressionLoss::Concordance;
    }

    [[nodiscard]] std::unique_ptr<Scorer> makeScorer(const ScoredClips& scored, Scoring scoring) const override {
        return std::make_unique<RegressionScorer>(scored, scoring);
    }

    [[nodiscard]] bool wrote(const ScoreRows& rows) const override {
        return rows.column(1) == "predicted " + rows.column(0);
    }

    void readScores(const ScoreRows& rows, std::vector<ScoredClip>& clips) const override {
        const std::size_t columns = rows.columns() / 2;
        for (std::size_t row = 0; row < clips.size(); ++row) {
            ScoredClip& clip = clips[row];
            for (std::size_t place = 0; place < columns; ++place) {
                PairSums sums;
                sums.add(rows.number(row, 2 * place), rows.number(row, 2 * place + 1));
                clip.terms.insert(clip.terms.end(), {sums.guess, sums.truth, sums.product, sums.squaredError});
                clip.loss += sums.squaredError / static_cast<double>(columns);
                clip.truth += fmt::format("{}{:.4g}", place == 0 ? "" : ", ", sums.truth);
                clip.prediction += fmt::format("{}{:.4g}", place == 0 ? "" : ", ", sums.guess);
            }
        }
    }

    [[nodiscard]] Metrics metricsOfSums(double clips, double loss, std::span<const double> terms) const override {
        double concordance = 0;
        for (auto rest = terms; !rest.empty(); rest = rest.subspan(4)) {
            concordance +=
                PairSums{rest[0], rest[1], rest[2], rest[3]}.concordance(clips) * 4 / static_cast<double>(terms.size());
        }
        return {{"concordance", concordance}, {"mean_squared_error", loss}};
    }

    void describeExport(Json& config, const ModelPlan& /*model*/) const override {
        config["problem_type"] = "regression";
    }

    [[nodiscard]] std::string resultInPython(const ModelPlan& /*model*/) const override {
        return "dict(zip(model.config.id2label.values(), outputs.logits[0].tolist()))";
    }
};

} // namespace

const Task& regressTask() {
    static const Regression task;
    return task;
}

} // namespace headroom
