#include "base/units.h"
#include "batches/crops.h"
#include "support/predicted.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/jobs.h"

#include <numeric>

using namespace headroom;
using namespace headroom::test;

class FittingTest : public QObject {
    Q_OBJECT

    static Forecast forecastFor(const Experiment& experiment) {
        const Job job = describeJob(experiment);
        return forecastOf(workloadOf(job), expectedDevice(experiment));
    }

private Q_SLOTS:
    void aPlainScriptFailsWhereThePlanFitsAndResumesUnderIt() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.memory = {forecastFor(experiment).plain.bytes() / 2, Strategy::Plain};
        const RunSummary summary = Watched().train(experiment, scratch / "run");
        QCOMPARE(summary.error.value().kind, ErrorKind::OutOfMemory);
        VERIFY_CONTAINS(summary.error->message, R"(memory.strategy = "auto")");
        QCOMPARE(summary.oomRecoveries, 0);
        const RunSummary resumed = resume(scratch / "run", "memory.strategy=auto");
        QVERIFY(resumed.status == RunStatus::Finished && resumed.oomRecoveries == 0);
        QCOMPARE(loadExperiment(scratch / "run/experiment.toml").memory.strategy, Strategy::Auto);
        VERIFY_AT_MOST(resumed.peakBytes, *experiment.memory.budget);
    }

    void theLongClipsExampleKeepsItsBatchInATenthOfThePlainPeak() {
        const Scratch scratch;
        std::string table = "path,emotion\n";
        for (std::uint64_t clip = 0; clip < 32; ++clip) {
            table += scratch.writeAudio(std::to_string(clip) + ".wav", tone(300, 48000, 16000, clip + 1)).string() +
                     (clip % 2 == 0 ? ",joy\n" : ",fear\n");
        }
        Experiment experiment = loadExperiment(fs::path(HEADROOM_SOURCE_DIR) / "resources/examples/long-clips.toml");
        experiment.data = {.sources = {scratch.write("clips.csv", table)}, .validation = {.share = 0}};
        experiment.model.source = scratch.write("config.json", tinyConfig({{"num_hidden_layers", 12}}).dump());
        experiment.train.epochs = 1;
        experiment.device = {.use = {"cpu"}, .threads = 1};
        experiment.memory.budget = forecastFor(experiment).plain.bytes() / 10;
        Watched run;
        const RunSummary summary = run.train(experiment, scratch / "run");
        QVERIFY(summary.status == RunStatus::Finished && summary.oomRecoveries == 0);
        QCOMPARE(run.history.steps.at(0).clips, 32);
        VERIFY_AT_MOST(std::abs(summary.plannedPeakBytes - summary.peakBytes) * 33, summary.peakBytes);
    }

    void aTenMinuteClipIsRefusedByNameOrTrainsInTheBudgetNamed() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(
            scratch,
            {{"num_hidden_layers", 1}, {"attention_dropout", 0}, {"layerdrop", 0}, {"num_attention_heads", 1}});
        scratch.writeAudio("audio/0.wav", tone(300, std::size_t{600} * 16000, 16000, 1));
        experiment.train.epochs = 1;
        experiment.memory.budget = 16 * mebibyte;
        const std::string refusal =
            refusalOf([&] { Watched().train(experiment, scratch / "run"); }, ErrorKind::OutOfMemory);
        VERIFY_CONTAINS(refusal, "audio/0.wav, 10 min");
        VERIFY_CONTAINS(refusal, "--set 'data.max_clip_seconds=");
        QVERIFY(!fs::exists(scratch / "run"));

        Experiment cropping = experiment;
        cropping.data.maxClipSeconds = forecastFor(experiment).options.back().value.get<double>();
        experiment.memory.budget = forecastFor(experiment).smallestBudget;
        for (const Experiment& fitting : {experiment, cropping}) {
            const RunSummary summary = Watched().train(fitting, scratch / std::to_string(*fitting.memory.budget));
            QVERIFY(summary.status == RunStatus::Finished && summary.oomRecoveries == 0);
        }
    }

    void aBudgetBeyondTheMachineIsLowered() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.memory.budget = std::int64_t{1} << 50;
        Watched run;
        run.train(experiment, scratch / "run");
        VERIFY_AT_MOST(run.history.start.value().device.budgetBytes, std::int64_t{1} << 45);
        VERIFY_CONTAINS(bytesOf(scratch / "run/events.jsonl"), "to spare. That is the budget.");
    }

    void cropsAndWindowsKeepToTheLimit() {
        Waveform ramp(1000);
        std::iota(ramp.begin(), ramp.end(), 0.0F);
        std::set<float> starts;
        for (std::int64_t seed = 0; seed < 200; ++seed) {
            const Waveform crop = cropped(ramp, 996, RandomKey(seed));
            QCOMPARE(crop.back() - crop.front(), 995.0F);
            starts.insert(crop.front());
            const Windows cut(1000 + 37 * seed, 900 + seed);
            std::vector<std::int64_t> windows;
            while (std::ssize(windows) < cut.count) {
                windows.push_back(cut.lengthOf(std::ssize(windows)));
            }
            QCOMPARE(std::reduce(windows.begin(), windows.end()), 1000 + 37 * seed);
            QVERIFY(windows.front() <= 900 + seed && windows.front() - windows.back() <= 1 &&
                    2 * windows.back() >= 900 + seed);
        }
        QCOMPARE(starts.size(), 5U);
    }

    void aLongClipIsScoredAsTheMeanOfItsWindows() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        scratch.write("model/preprocessor_config.json", R"({"do_normalize": false})");
        experiment.data.maxClipSeconds = 0.25;
        QCOMPARE(Watched().train(experiment, scratch / "run").test.value().clips, 6);
        Waveform both = tone(300, 4000, 16000, 1);
        const Waveform high = tone(3000, 4000, 16000, 2);
        std::vector<std::string> audio{scratch.writeAudio("low.wav", both), scratch.writeAudio("high.wav", high)};
        both.insert(both.end(), high.begin(), high.end());
        audio.push_back(scratch.writeAudio("both.wav", both));
        std::vector<double> odds;
        for (const Prediction& prediction : predictClips({.model = {.source = scratch / "run"}}, audio).clips) {
            odds.push_back(std::log(prediction.scores[0].second / prediction.scores[1].second));
        }
        VERIFY_AT_MOST(std::abs(odds[2] - (odds[0] + odds[1]) / 2), 1e-5);
        experiment.data.maxClipSeconds = 0.04;
        VERIFY_CONTAINS(refusalOf([&] { describeJob(experiment); }), "needs at least 0.05");
    }

    void theDiskForecastCoversTheRunAtItsLargest() {
        const Scratch scratch;
        const Experiment experiment = toneExperiment(scratch, {{"intermediate_size", 2048}});
        std::int64_t most = 0;
        std::int64_t checkpoint = 0;
        Watched run;
        run.react = [&](const Event& event) {
            const auto* progress = std::get_if<Progress>(&event);
            if (progress != nullptr && progress->activity.starts_with("Saving") &&
                fs::exists(scratch / "run/checkpoints/last")) {
                checkpoint = 3 * std::ssize(lastWeights(scratch / "run"));
                std::int64_t bytes = checkpoint;
                for (const auto& entry : fs::recursive_directory_iterator(scratch / "run")) {
                    bytes += entry.is_regular_file() ? static_cast<std::int64_t>(entry.file_size()) : 0;
                }
                most = std::max(most, bytes);
            }
        };
        run.train(experiment, scratch / "run");
        const std::int64_t forecast = forecastFor(experiment).diskBytes();
        // The forecast allows for a best checkpoint that is not the last.
        QVERIFY(most <= forecast && forecast <= (most + checkpoint) * 21 / 20);
    }

    void fallingBackSkipsPlansWithNoRoomAndReturnsEverMoreSlowly() {
        PlanFallback fallback({{{}, 1000}, {{}, 800}, {{}, 600}, {{}, 400}});
        QVERIFY(fallback.fallBack(700));
        QCOMPARE(fallback.option().peakBytes, 600);
        QVERIFY(!fallback.stepUp(700) && fallback.stepUp(900));
        QCOMPARE(fallback.option().peakBytes, 800);
        int steps = 1;
        for (; !fallback.isDueToStepUp(); ++steps) {
        }
        QCOMPARE(steps, 4);
        QVERIFY(fallback.fallBack(0) && fallback.fallBack(0) && !fallback.fallBack(0));
    }
};

HEADROOM_TEST(FittingTest)
#include "fitting_test.moc"
