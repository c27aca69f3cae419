#include "analysis/examination.h"
#include "base/units.h"
#include "experiment/keys.h"
#include "support/test_main.h"
#include "support/watched_run.h"

#include <ATen/ops/ones.h>

using namespace headroom;
using namespace headroom::test;

/// Real memory faults in a running trainer, and a run without any.
class ShortageTest : public QObject {
    Q_OBJECT

    static Experiment withAdvice(Experiment experiment, const Advice& advice) {
        setKey(experiment, advice.key, parseTypedValue(advice.value));
        return experiment;
    }

private Q_SLOTS:
    void aLeakIsWarnedOfEarlyAndNamedAtTheEnd() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch, {{"layerdrop", 0}});
        experiment.task.pooling = Pooling::Statistics;
        experiment.train.epochs = 100;
        const std::int64_t spare = 4 * mebibyte;
        experiment.memory.budget = plannedPeakOf(experiment) + spare;
        Watched run;
        std::vector<at::Tensor> losses; // Each keeps its graph, and the tensor that the graph saved.
        std::int64_t leakedAtAlarm = 0;
        run.react = [&](const Event& event) {
            if (std::holds_alternative<StepEvent>(event)) {
                losses.push_back(at::ones({25'000}).requires_grad_().square().sum());
            } else if (std::holds_alternative<Alarm>(event)) {
                leakedAtAlarm = 100'000 * std::ssize(losses);
            }
        };
        QCOMPARE(run.train(experiment, scratch / "run").error.value().kind, ErrorKind::OutOfMemory);
        QCOMPARE(run.history.alarms.size(), 1U);
        const Alarm& alarm = run.history.alarms[0];
        QVERIFY(alarm.kind == "leak" && leakedAtAlarm > 0 && leakedAtAlarm < spare / 2);
        // The forecast is of the worst step, and a milder one may still fit.
        const std::int64_t firstFailure = run.history.incidents.at(0).step;
        QVERIFY2(firstFailure >= alarm.runsOutAtStep.value() - 1 && firstFailure <= *alarm.runsOutAtStep * 5 / 4,
                 (std::to_string(firstFailure) + alarm.message).c_str());
        for (const Incident& incident : run.history.incidents) {
            QCOMPARE(causeName(incident.report.cause), "leak");
        }
        const Diagnosis stored = examine(scratch / "run").diagnosis;
        QVERIFY(stored.cause == Cause::Leak && stored.remedies.at(0).savesBytes >= spare);
        QVERIFY(std::ranges::count(stored.largest, TensorKind::LeftOver, &LiveTensor::kind) > 0);
    }

    void anOversizedClipIsNamedAndEachRemedySavesWhatItSays() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch, {{"layerdrop", 0}});
        scratch.writeAudio("audio/7.wav", tone(300, 320'000, 16000, 1));
        experiment.train.epochs = 1;
        experiment.memory = {.budget = 24 * mebibyte, .strategy = Strategy::Plain};
        Watched run;
        VERIFY_CONTAINS(run.train(experiment, scratch / "run").error.value().message,
                        "One clip is oversized: 7.wav is 20 s long");
        const Incident incident = examine(scratch / "run").incidents.at(0);
        QVERIFY(!incident.recovered && incident.phase == "forward");
        VERIFY_CONTAINS(incident.block, "Layer ");
        QVERIFY(std::ranges::count(incident.clipsInFlight.clips, "7.wav") == 1);
        const Diagnosis& report = incident.report;
        QCOMPARE(causeName(report.cause), "too-large");
        QVERIFY(report.figures.allocatedBytes.value() + report.figures.requestedBytes.value() > 24 * mebibyte);
        QVERIFY(report.largest.at(0).kind == TensorKind::Activations && report.largest[0].owner == "CNN");

        QVERIFY(report.remedies.at(0).value == "auto" && !report.remedies[0].changesResults);
        Experiment roomy = experiment;
        roomy.memory.budget.reset();
        const std::int64_t before = Watched().train(roomy, scratch / "roomy").peakBytes;
        int tried = 0;
        for (const Advice& advice : report.remedies) {
            if (advice.key == "memory.strategy" || advice.key == "data.max_clip_seconds") {
                const RunSummary after =
                    Watched().train(withAdvice(experiment, advice), scratch / std::to_string(++tried));
                QCOMPARE(after.status, RunStatus::Finished);
                VERIFY_AT_MOST(25 * std::abs(before - after.peakBytes - advice.savesBytes.value()), before);
            }
        }
        QCOMPARE(tried, 3);
    }

    void aClipThatGrowsInMidRunIsNamedBeforeItTakesMemory() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.memory.budget = 2 * plannedPeakOf(experiment);
        Watched run;
        run.react = [&](const Event& event) {
            if (std::holds_alternative<PlanEvent>(event) && run.history.plan->cause == "start") {
                scratch.writeAudio("audio/7.wav", tone(300, 4'800'000, 16000, 1));
            }
        };
        VERIFY_CONTAINS(run.train(experiment, scratch / "run").error.value().message, "7.wav");
        QVERIFY(run.history.incidents.empty());
    }

    void twentyHealthyRunsRaiseNoWarningAndAccountForEveryByte() {
        for (std::uint64_t seed = 0; seed < 20; ++seed) {
            const Scratch scratch;
            Experiment experiment = toneExperiment(scratch, {{"do_stable_layer_norm", seed % 2 == 0}});
            for (std::uint64_t clip = 0; clip < 24; ++clip) { // From 0.05 to 3 s.
                const auto samples = static_cast<std::size_t>(800 * std::pow(60, RandomKey(seed).with(clip).uniform()));
                scratch.writeAudio("audio/" + std::to_string(clip) + ".wav", tone(300, samples, 16000, 1));
            }
            experiment.model.freeze = seed % 3 == 0 ? std::vector<std::string>() : std::vector<std::string>{"cnn"};
            experiment.model.taps = {seed % 4 == 0 ? "all" : "3"};
            experiment.train = {.batch = 1 + static_cast<std::int64_t>(seed % 4),
                                .maxSteps = 36,
                                .precision = Precision::Fp32,
                                .seed = static_cast<std::int64_t>(seed)};
            experiment.memory.strategy = static_cast<Strategy>(seed % 5 % 3);
            experiment.memory.budget = plannedPeakOf(experiment) * 11 / 10;
            Watched run;
            QCOMPARE(run.train(experiment, scratch / "run").status, RunStatus::Finished);
            QCOMPARE(run.history.alarms.empty() ? "" : run.history.alarms[0].message, "");
            QVERIFY(run.history.incidents.empty());

            // The inventory and the allocator count apart, so nothing unattributed means that they agree.
            const Timeline timeline = openTimeline(scratch / "run");
            std::int64_t wrong = 0;
            timeline.forEachSample(timeline.whole(), [&](std::size_t /*point*/, const MemorySample& sample,
                                                         const TraceChunk&) {
                const bool addsUp =
                    sample.live.total() == sample.allocatedBytes() && sample.atPeak.total() == sample.peakBytes;
                const bool explained =
                    sample.live.of(TensorKind::Unattributed) == 0 && sample.atPeak.of(TensorKind::Unattributed) == 0;
                wrong += addsUp && explained && sample.live.of(TensorKind::LeftOver) == 0 ? 0 : 1;
            });
            QCOMPARE(wrong, 0);
            QCOMPARE(timeline.points()[timeline.highest()].peakBytes, run.history.end.value().peakBytes);
            QCOMPARE(timeline.points().size(), run.history.timeline.points().size());
        }
    }

    void aStepRisesAndFallsBlockByBlock() {
        for (const Strategy strategy : {Strategy::Auto, Strategy::Plain}) {
            const Scratch scratch;
            Experiment experiment = toneExperiment(scratch, {{"layerdrop", 0}});
            experiment.memory.strategy = strategy;
            Watched run;
            run.train(experiment, scratch / "run");
            const Timeline& timeline = run.history.timeline;
            std::string course;
            const std::int64_t weightBytes = 4 * run.history.start.value().trainedWeights;
            timeline.forEachSample(timeline.rangeOfStep(2).value(), [&](std::size_t /*point*/,
                                                                        const MemorySample& sample, const TraceChunk&) {
                course += std::string(phaseName(sample.phase).substr(0, 1)) + std::to_string(sample.owner) + " ";
                QCOMPARE(sample.live.of(TensorKind::Weights), weightBytes);
                if (sample.phase == Phase::Optimizer) {
                    QCOMPARE(sample.atPeak.of(TensorKind::Gradients), weightBytes);
                } else if (sample.phase != Phase::Load && sample.owner < 6) {
                    // Activations reach as far up as the pass is, going up and coming down.
                    QCOMPARE(sample.atPeak.of(static_cast<Owner>(sample.owner + 2), TensorKind::Activations) > 1000,
                             false);
                    QVERIFY(sample.atPeak.of(sample.owner, TensorKind::Activations) > 0);
                }
            });
            QCOMPARE(course, "l0 f1 f2 f3 f4 f5 f6 f7 b7 b6 b5 b4 b3 b2 b1 o0 ");
            for (const Phase phase : allPhases) {
                QVERIFY(std::ranges::count(timeline.points(), phase, &Timeline::Point::phase) > 0);
            }
        }
    }
};

HEADROOM_TEST(ShortageTest)
#include "shortage_test.moc"
