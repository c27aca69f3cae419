#include "worker/search_stages.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "experiment/keys.h"
#include "runs/stored_model.h"
#include "worker/jobs.h"

namespace headroom {
namespace {

class TunedSearch {
public:
    explicit TunedSearch(SearchFolder& search)
        : search_(search), given_(search.experiment()), leader_(search.leaders().back().settings),
          job_(search.describe(leader_)), metric_(search.record()["metric"]) {
        search_.drawLines(job_, 0);
    }

    void run() {
        if (!search_.record().contains("tuning") && !plan()) {
            return;
        }
        const std::size_t folds = search_.lines().size() - 1;
        while (state()["folds"].size() < folds) {
            tuneFold(state()["folds"].size());
        }
        conclude();
    }

private:
    static constexpr const char* stage = "tuning layers";

    Json& state() { return search_.record()["tuning"]; }

    [[nodiscard]] Json tunedSettings(Json settings, std::int64_t epochs) const {
        settings["model.freeze"] = keyNamed("model.freeze").read(given_, {});
        settings["train.epochs"] = epochs;
        settings["train.best"] = metric_;
        return settings;
    }

    /// One of its inner folds validates, and so says whether any epoch beats the probe.
    [[nodiscard]] Experiment experimentOfFold(std::size_t place, std::int64_t epochs) const {
        const SearchLine& line = search_.lines()[place];
        const Split& inner = line.inner[place % line.inner.size()];
        return search_.experimentOf(tunedSettings(search_.leaders()[place].settings, epochs), job_,
                                    {.train = inner.train, .validation = inner.test, .test = line.outer.test});
    }

    bool plan() {
        if (given_.train.epochs == 0 || selectBlocks(given_.model, job_.model.spec).firstLearningBlock() == headBlock) {
            return false;
        }
        if (std::ranges::any_of(search_.lines(), [](const SearchLine& line) { return line.inner.empty(); })) {
            search_.skip(leader_["model.source"], stage, "The folds are too few to judge it by.");
            return false;
        }
        constexpr std::int64_t leastEpochs = 3;
        constexpr std::int64_t mostEpochs = 10;
        const Job job = describeJob(experimentOfFold(0, mostEpochs), search_.monitor());
        // The final run has more clips than a fold's, and each run also probes, loads and saves.
        const auto folds = static_cast<double>(search_.lines().size() - 1);
        const double finalRun =
            static_cast<double>(job_.split.train.size()) / static_cast<double>(job.split.train.size());
        const double perEpoch =
            1.3 * (folds + finalRun) * timeTrial(workloadOf(job), search_.monitor()).seconds / mostEpochs;
        const auto affordable = static_cast<std::int64_t>(std::clamp(search_.secondsLeft() / perEpoch, 0.0, 1e6));
        const std::int64_t needed = given_.train.epochs.value_or(leastEpochs);
        if (affordable < needed) {
            search_.skip(
                leader_["model.source"], stage,
                fmt::format("It needs about {} or more.", formatDuration(perEpoch * static_cast<double>(needed))));
            return false;
        }
        state() = {{"epochs", given_.train.epochs.value_or(std::min(affordable, mostEpochs))},
                   {"folds", Json::array()}};
        search_.store();
        return true;
    }

    void tuneFold(std::size_t place) {
        const Stopwatch watch;
        const std::string name = fmt::format("tuning-{}", place + 1);
        const RunSummary summary = search_.train(
            experimentOfFold(place, state()["epochs"]), name,
            fmt::format("Tuning layers in fold {} of {}", place + 1, search_.lines().size() - 1), nullptr);
        const double before = summary.beforeTraining.value_or(Scores()).of(metric_);
        const double after = summary.validation.value_or(Scores()).of(metric_);
        const bool wins = summary.bestStep > 0;
        const RunFolder run(search_.root() / name);
        const std::int64_t perEpoch = summary.steps / std::max<std::int64_t>(std::ssize(summary.epochs), 1);
        const std::string table = readText(run.scoresFile(partName(Part::Test)), gibibyte);
        state()["folds"].push_back({{"won", wins},
                                    {"epochs", divideUp(summary.bestStep, perEpoch)},
                                    {"before", before},
                                    {"after", after},
                                    {"table", table},
                                    {"seconds", watch.seconds()}});
        search_.store();
        fs::remove_all(run.root());
    }

    [[nodiscard]] static ClipScores scoresOf(const std::string& table) {
        return parseClipScores(table, "the search's scores");
    }

    /// The model is tuned if most folds chose that, for as many epochs as the middle one of those took. A few
    /// validation speakers can mislead them all alike, so the choice must also have paid on the held-out clips.
    void conclude() {
        std::vector<Leader> leaders = search_.leaders();
        std::vector<std::int64_t> epochs;
        std::vector<ClipScores> frozen;
        std::vector<ClipScores> chosen;
        double seconds = 0;
        for (const Json& fold : state()["folds"]) {
            Leader& leader = leaders[frozen.size()];
            frozen.push_back(scoresOf(leader.table));
            if (fold["won"]) {
                epochs.push_back(fold["epochs"]);
                leader = {tunedSettings(leader.settings, epochs.back()), leader.loss, fold["table"]};
            }
            chosen.push_back(scoresOf(leader.table));
            seconds += fold["seconds"].get<double>();
        }
        const double score = valueOf(pooledMetrics(chosen), metric_);
        const double gain =
            (score - valueOf(pooledMetrics(frozen), metric_)) * (metricInfo(metric_).higherIsBetter ? 1 : -1);
        const bool won = 2 * epochs.size() > chosen.size() && gain > 0;
        std::ranges::sort(epochs);
        const Json settings =
            tunedSettings(leader_, won ? epochs[epochs.size() / 2] : state()["epochs"].get<std::int64_t>());
        if (won) {
            leaders.back().settings = settings;
            search_.leaders() = leaders;
        }
        search_.markDone(tuningWork);
        search_.addRow({{"encoder", leader_["model.source"]},
                        {"stage", stage},
                        {"settings", settings},
                        {"score", score},
                        {"nested", true},
                        {"won", won},
                        {"seconds", seconds}});
    }

    SearchFolder& search_;
    const Experiment& given_;
    Json leader_;
    Job job_;
    std::string metric_;
};

} // namespace

void searchTuned(SearchFolder& search) {
    TunedSearch(search).run();
}

} // namespace headroom
