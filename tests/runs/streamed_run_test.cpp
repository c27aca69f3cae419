#include "base/system.h"
#include "memory/planner/forecast.h"
#include "support/forecasts.h"
#include "support/predicted.h"
#include "support/ranks.h"

#include <sys/resource.h>

#include <csignal>

using namespace headroom;
using namespace headroom::test;

class StreamedRunTest : public QObject {
    Q_OBJECT

    /// Its weights are most of its memory. Dropout, LayerDrop and clipping are on.
    static Experiment deepExperiment(const Scratch& scratch) {
        Experiment experiment = toneExperiment(
            scratch,
            {{"hidden_size", 128}, {"intermediate_size", 512}, {"num_hidden_layers", 8}, {"initializer_range", 0.02}});
        experiment.model.freeze = {"cnn"};
        experiment.train.epochs = 2;
        experiment.train.learningRate = experiment.train.headLearningRate = 1e-5;
        experiment.train.clipNorm = 0.1;
        experiment.memory.cacheFolder = scratch / "cache";
        experiment.memory.cache = CachePlace::Memory;
        return experiment;
    }

    static Forecast forecastFor(const Experiment& experiment) {
        const Job job = describeJob(experiment);
        return forecastOn(workloadOf(job), expectedDevices(experiment));
    }

    static Experiment halfStreamed(Experiment experiment) {
        const Forecast forecast = forecastFor(experiment);
        experiment.memory.budget = (forecast.smallestBudget + forecast.residentBudget) / 2;
        return experiment;
    }

    static void stopAfter(std::int64_t steps, const Experiment& experiment, const fs::path& folder) {
        Watched run;
        run.react = [&](const Event&) { run.control.stop = run.history.stepsDone() >= steps; };
        QCOMPARE(run.train(experiment, folder).status, RunStatus::Stopped);
    }

private Q_SLOTS:
    void deviceRamAndFilesAreForecastWhereverTheStateIs() {
        const Scratch scratch;
        Experiment experiment = deepExperiment(scratch);
        Watched().train(experiment, scratch / "ordinary");
        experiment = halfStreamed(experiment);
        for (int kinds = 0; kinds <= hostKindCount; ++kinds) {
            const Forecast forecast = forecastFor(experiment);
            const OffDevice planned = forecast.plans.front().offDevice;
            QVERIFY(forecast.plan.streams() && forecast.plan.streamedBlocks <= layerBlock(8));
            QCOMPARE(forecast.plan.kindsInFiles, kinds);
            const fs::path folder = scratch / std::to_string(kinds);
            const RunSummary summary = Watched().train(experiment, folder);
            QVERIFY(summary.status == RunStatus::Finished && summary.oomRecoveries == 0);
            verifyForecast(summary.plannedPeakBytes, summary.peakBytes);
            VERIFY_AT_MOST(20 * std::abs(summary.hostPeakBytes - forecast.hostBytes()), summary.hostPeakBytes);
            VERIFY_AT_MOST(summary.hostPeakBytes, experiment.memory.hostBudget.value_or(noLimit));
            VERIFY_AT_MOST(20 * std::abs(summary.filePeakBytes - planned.fileBytes), summary.filePeakBytes);
            VERIFY_AT_MOST(folderBytes(folder) + summary.filePeakBytes, forecast.diskBytes());
            VERIFY_AT_MOST(gapBetween(folder, scratch / "ordinary"), 1e-5);
            QVERIFY(lastWeights(folder) == lastWeights(scratch / "0"));
            experiment.memory.hostBudget = planned.ramBytes - kibibyte;
        }
        QVERIFY(fs::is_empty(scratch / "cache"));
    }

    void itResumesToTheBitUnderItsPlanAndCloselyUnderAnother() {
        const Scratch scratch;
        const Experiment roomy = deepExperiment(scratch);
        const Experiment tight = halfStreamed(roomy);
        Watched().train(tight, scratch / "unbroken");
        stopAfter(4, tight, scratch / "same");
        fs::copy(scratch / "same", scratch / "other", fs::copy_options::recursive | fs::copy_options::copy_symlinks);
        QCOMPARE(resume(scratch / "same").status, RunStatus::Finished);
        QVERIFY(lastWeights(scratch / "same") == lastWeights(scratch / "unbroken"));
        QCOMPARE(resume(scratch / "other", "memory.budget=auto").status, RunStatus::Finished);
        VERIFY_AT_MOST(gapBetween(scratch / "other", scratch / "unbroken"), 1e-5);
        stopAfter(2, roomy, scratch / "later");
        QCOMPARE(resume(scratch / "later", "memory.strategy=smallest").status, RunStatus::Finished);
        VERIFY_AT_MOST(gapBetween(scratch / "later", scratch / "unbroken"), 1e-5);
    }

    void aFullDiskAtSeededPointsLosesNothing() {
        const Scratch scratch;
        Experiment experiment = halfStreamed(deepExperiment(scratch));
        experiment.memory.hostBudget = kibibyte;
        experiment.checkpoint.steps = 2;
        const auto isPoint = [](const Event& event) {
            return std::holds_alternative<PlanEvent>(event) || std::holds_alternative<StepEvent>(event);
        };
        const auto steps = static_cast<std::uint64_t>(Watched().train(experiment, scratch / "unbroken").steps);
        rlimit limit{};
        QVERIFY(std::signal(SIGXFSZ, SIG_IGN) != SIG_ERR && getrlimit(RLIMIT_FSIZE, &limit) == 0);
        for (std::uint64_t seed = 0; seed < 4; ++seed) {
            // The first strikes as the state's files are made.
            std::uint64_t left = seed == 0 ? 0 : 1 + RandomKey(seed).bits() % steps;
            Watched run;
            run.react = [&](const Event& event) {
                if (const rlimit tight{300'000, limit.rlim_max}; isPoint(event) && left-- == 0) {
                    setrlimit(RLIMIT_FSIZE, &tight);
                }
            };
            const fs::path folder = scratch / std::to_string(seed);
            const RunSummary summary = run.train(experiment, folder);
            setrlimit(RLIMIT_FSIZE, &limit);
            QCOMPARE(summary.error.value().kind, ErrorKind::DiskFull);
            QCOMPARE(summary.error->message.starts_with(experiment.memory.cacheFolder), seed == 0);
            QCOMPARE(resume(folder).status, RunStatus::Finished);
            QVERIFY(lastWeights(folder) == lastWeights(scratch / "unbroken"));
        }
    }

    void replicasTakeTheStepsOfOneWhicheverOfThemStreams() {
        const Scratch scratch;
        const Experiment alone = deepExperiment(scratch);
        Watched().train(alone, scratch / "alone");
        Experiment experiment = onRanks(alone, 2);
        const Forecast free = forecastFor(experiment);
        const std::int64_t some = (free.smallestBudget + free.residentBudget) / 2;
        for (const std::int64_t first : {free.smallestBudget, 2 * free.peak().bytes()}) {
            experiment.device.budgets = {first, some};
            const ParallelPlan parallelPlan = forecastFor(experiment).parallelPlan.value();
            QCOMPARE(parallelPlan.ranks[0].plan.streams(), first < some);
            QVERIFY(parallelPlan.ranks[1].plan.streams());
            const fs::path folder = scratch / std::to_string(first);
            const RunSummary summary = Watched().train(experiment, folder);
            QVERIFY(summary.status == RunStatus::Finished && summary.oomRecoveries == 0);
            VERIFY_AT_MOST(gapBetween(folder, scratch / "alone"), 1e-5);
            verifyForecast(summary.ranks.at(1).plannedPeakBytes, summary.ranks[1].effort.peakBytes);
        }
    }

    void aModelLargerThanTheBudgetIsProbedAndUsedFromItsCheckpoint() {
        const Scratch scratch;
        Experiment experiment = deepExperiment(scratch);
        experiment.train.epochs = 1;
        Watched().train(experiment, scratch / "run");
        exportModel(scratch / "run", scratch / "export", {});
        const std::vector<std::string> audio{scratch / "audio/1.wav", scratch / "audio/2.wav"};
        Experiment roomy = experiment;
        roomy.model = {.source = scratch / "export"};
        Experiment tight = roomy;
        tight.memory.budget = static_cast<std::int64_t>(fs::file_size(scratch / "export/model.safetensors")) / 2;

        const auto scoreOf = [&](const Experiment& settings) {
            return predictClips(settings, audio).clips.at(1).scores.at(0).second;
        };
        VERIFY_AT_MOST(std::abs(scoreOf(tight) - scoreOf(roomy)), 1e-6);
        extractFeatures(roomy, audio, scratch / "roomy.safetensors");
        extractFeatures(tight, audio, scratch / "tight.safetensors");
        QVERIFY(bytesOf(scratch / "tight.safetensors") == bytesOf(scratch / "roomy.safetensors"));

        std::vector<RunSummary> runs;
        for (Experiment settings : {roomy, tight}) {
            settings.model.freeze = {"all"};
            settings.train.headStart = HeadStart::Probe;
            settings.train.epochs = 2;
            runs.push_back(Watched().train(settings, scratch / std::to_string(runs.size())));
        }
        QVERIFY(runs[1].status == RunStatus::Finished && runs[1].filePeakBytes == 0);
        VERIFY_AT_MOST(runs[1].peakBytes, tight.memory.budget.value());
        VERIFY_AT_MOST(std::abs(runs[1].test.value().of("loss") - runs[0].test.value().of("loss")), 1e-4);
        QVERIFY(bytesOf(scratch / "0/checkpoints/frozen.safetensors") ==
                bytesOf(scratch / "1/checkpoints/frozen.safetensors"));
    }
};

HEADROOM_TEST(StreamedRunTest)
#include "streamed_run_test.moc"
