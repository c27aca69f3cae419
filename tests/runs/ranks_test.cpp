#include "base/system.h"
#include "memory/planner/forecast.h"
#include "support/forecasts.h"
#include "support/ranks.h"
#include "support/setups.h"
#include "support/test_main.h"

#include <numeric>

using namespace headroom;
using namespace headroom::test;

/// Runs on several processes, beside the same on one.
class RanksTest : public QObject {
    Q_OBJECT

    static double forecastErrorOf(const RankTotals& rank) {
        return static_cast<double>(rank.plannedPeakBytes) / static_cast<double>(rank.effort.peakBytes) - 1;
    }

    static Forecast forecastFor(const Experiment& experiment) {
        const Job job = prepareJob(experiment);
        return forecastOn(workloadOf(job), expectedDevices(experiment));
    }

    /// Its state is large beside its activations.
    static Experiment wideExperiment(const Scratch& scratch) {
        Experiment experiment = toneExperiment(
            scratch,
            {{"hidden_size", 128}, {"intermediate_size", 512}, {"num_hidden_layers", 6}, {"initializer_range", 0.02}});
        experiment.train.learningRate = 1e-4;
        experiment.train.epochs = 2;
        return experiment;
    }

private Q_SLOTS:
    void tenStepsAreThoseOfOneProcess_data() {
        QTest::addColumn<std::string>("kind");
        for (const std::string task : allTasks) {
            QTest::newRow(task.c_str()) << task;
        }
    }

    void tenStepsAreThoseOfOneProcess() {
        QFETCH(std::string, kind);
        const Scratch scratch;
        // Clips are uneven, dropout and LayerDrop are on, and each epoch's last step has two clips.
        Experiment experiment = taskExperiment(scratch, kind, {{"model_type", kind == "ctc" ? "wavlm" : "wav2vec2"}});
        experiment.train.learningRate = 1e-4;
        experiment.train.epochs.reset();
        experiment.train.maxSteps = 10;
        experiment.task.loss = RegressionLoss::Concordance;
        if (kind == "regress" || kind == "speaker") {
            experiment.model.freeze = {"cnn", "2"};
            experiment.model.taps = {"0", "1", "3"};
        }
        const RunSummary alone = Watched().train(experiment, scratch / "alone");
        QCOMPARE(alone.steps, 10);
        const bool onFour = kind == "classify" || kind == "pretrain";
        for (const Parallelism parallel : {Parallelism::Data, Parallelism::Pipeline}) {
            for (const std::size_t ranks : onFour ? std::vector<std::size_t>{2, 4} : std::vector<std::size_t>{2}) {
                fs::remove_all(scratch / "run");
                Watched run;
                const RunSummary summary = run.train(onRanks(experiment, ranks, parallel), scratch / "run");
                QVERIFY2(summary.status == RunStatus::Finished, summary.error.value_or(Failure()).message.c_str());
                const double gap = gapBetween(scratch / "run", scratch / "alone");
                qInfo("%zu ranks, %s: %.1e", ranks, parallel == Parallelism::Data ? "data" : "pipeline", gap);
                QVERIFY(gap <= 1e-5);
                QCOMPARE(summary.test.has_value(), alone.test.has_value());
                QVERIFY(!alone.test ||
                        (summary.test.value().clips == 6 &&
                         std::abs(summary.test.value().of("loss") / alone.test->of("loss") - 1) <= 1e-5));
                for (const StepEvent& step : run.history.steps) {
                    std::multiset<std::string> dealt;
                    std::ranges::for_each(
                        step.ranks, [&](const RankStep& rank) { dealt.insert(rank.clips.begin(), rank.clips.end()); });
                    QCOMPARE(std::ssize(dealt), step.clips);
                    QCOMPARE(std::set(dealt.begin(), dealt.end()).size(), dealt.size());
                }
            }
        }
    }

    void whatOneDeviceMustStreamStaysOnTwo() {
        const Scratch scratch;
        Experiment experiment = wideExperiment(scratch);
        Watched().train(experiment, scratch / "alone");
        experiment.memory.budget = forecastFor(experiment).residentBudget * 3 / 4;
        QVERIFY(forecastFor(experiment).plan.streams());
        QVERIFY(forecastFor(onRanks(experiment, 2)).parallelPlan.value().recommended == Parallelism::Pipeline);
        const RunSummary summary = Watched().train(onRanks(experiment, 2, Parallelism::Pipeline), scratch / "run");
        QVERIFY(summary.status == RunStatus::Finished && summary.oomRecoveries == 0 &&
                summary.peakBytes <= experiment.memory.budget);
        QVERIFY(gapBetween(scratch / "run", scratch / "alone") <= 1e-5);
        QCOMPARE(summary.ranks.size(), 2);
        for (const RankTotals& rank : summary.ranks) {
            VERIFY_AT_MOST(std::abs(forecastErrorOf(rank)), 0.03);
        }
    }

    void aSmallerDeviceShardsTheOptimizerAndResumesElsewhere() {
        const Scratch scratch;
        Experiment experiment = wideExperiment(scratch);
        Watched().train(experiment, scratch / "alone");
        experiment = onRanks(experiment, 2);
        const Parts parts = forecastFor(experiment).training.parts;
        experiment.device.budgets = {2 * parts.total(), parts.weights + parts.gradients + parts.optimizer};
        const ParallelPlan parallelPlan = forecastFor(experiment).parallelPlan.value();
        QVERIFY(parallelPlan.ranks[0].plan.optimizerSharded && !parallelPlan.ranks[1].plan.optimizerOnHost);
        Watched run;
        run.react = [&](const Event&) { run.control.stop = run.history.stepsDone() >= 4; };
        const RunSummary summary = run.train(experiment, scratch / "run");
        QVERIFY(summary.status == RunStatus::Stopped && summary.oomRecoveries == 0);
        QVERIFY(summary.ranks.at(1).effort.peakBytes <= experiment.device.budgets[1]);
        Experiment settings = onRanks(loadExperiment(scratch / "run/experiment.toml"), 3, Parallelism::Pipeline);
        settings.device.budgets.clear();
        Watched again;
        QCOMPARE(again.resume(settings, scratch / "run").status, RunStatus::Finished);
        QCOMPARE(again.history.start.value().step, 4);
        QVERIFY(gapBetween(scratch / "run", scratch / "alone") <= 1e-5);
    }

    void eachRankOfARandomJobIsForecast() {
        std::vector<std::uint64_t> seeds{0, 1, 2, 3, 53}; // In the last, LayerDrop takes LoRA layers and whole ones.
        if (environment("HEADROOM_FULL")) {
            seeds.resize(60);
            std::iota(seeds.begin(), seeds.end(), 0);
        }
        std::vector<double> errors;
        double widestGap = 0;
        for (const std::uint64_t seed : seeds) {
            const Scratch scratch;
            Experiment experiment = randomExperiment(scratch, seed);
            experiment.train.precision = Precision::Fp32;
            experiment.train.learningRate = 1e-6;
            experiment.train.batch = 6;
            experiment.train.unfreezeAt = 1; // The forecast is for any step, and those before it take less.
            experiment.device.threads = 1;
            experiment.memory.strategy = seed % 5 == 4 ? Strategy::Smallest : Strategy::Auto;
            const std::size_t ranks = 2 + seed / 2 % 2;
            Watched().train(experiment, scratch / "alone");
            const RunSummary summary = Watched().train(
                onRanks(experiment, ranks, seed % 2 == 0 ? Parallelism::Data : Parallelism::Pipeline), scratch / "run");
            QVERIFY2(summary.status == RunStatus::Finished, summary.error.value_or(Failure()).message.c_str());
            widestGap = std::max(widestGap, gapBetween(scratch / "run", scratch / "alone"));
            for (const RankTotals& rank : summary.ranks) {
                if (rank.effort.audioSeconds > 0) { // One that never gets a clip is planned for the shortest.
                    // The first stage of pretraining is forecast as if its frozen cache could be full.
                    const bool allowsForCache =
                        seed % 2 == 1 && experiment.task.kind == "pretrain" && &rank == &summary.ranks.front();
                    verifyForecast(rank.plannedPeakBytes, rank.effort.peakBytes, allowsForCache ? 35 : 3);
                    errors.push_back(forecastErrorOf(rank));
                    if (std::abs(errors.back()) > 0.03) {
                        qInfo("Rank %td of job %lu is forecast at %ld bytes, and takes %ld.",
                              &rank - summary.ranks.data(), seed, rank.plannedPeakBytes, rank.effort.peakBytes);
                    }
                }
            }
        }
        std::ranges::sort(errors);
        const auto misses = std::ranges::count_if(errors, [](double error) { return std::abs(error) > 0.03; });
        qInfo("%ld of %zu ranks are off by more than 3%%. Errors run from %.1f%% to %.1f%%. The widest gap is %.1e.",
              misses, errors.size(), 100 * errors.front(), 100 * errors.back(), widestGap);
        VERIFY_AT_MOST(widestGap, 1e-4);
        VERIFY_AT_MOST(20 * misses, std::ssize(errors));
    }
};

HEADROOM_TEST(RanksTest)
#include "ranks_test.moc"
