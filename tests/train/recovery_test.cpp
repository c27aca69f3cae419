#include "base/system.h"
#include "engine/device/cpu.h"
#include "engine/train/executor.h"
#include "ops/torch/tensor_file.h"
#include "support/predicted.h"
#include "support/tensors.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/jobs.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

using namespace headroom;
using namespace headroom::test;

class RecoveryTest : public QObject {
    Q_OBJECT

    /// The tensors of a run's last checkpoint whose names have `part`. The key bias has no true gradient, and Adam
    /// makes a walk of its rounding.
    static at::Tensor stored(const fs::path& run, const char* file, std::string_view part = "") {
        std::vector<at::Tensor> tensors;
        for (const StoredTensor& tensor : readCheckpointIndex(run / "checkpoints/last" / file)) {
            if (tensor.name.find(part) != std::string::npos && !tensor.name.ends_with("k_proj.bias")) {
                const at::Tensor values = at::empty(tensor.shape);
                readTensorInto(values, tensor);
                tensors.push_back(values.flatten());
            }
        }
        return at::cat(tensors);
    }

    /// With `wideLayers`, its smallest plan streams.
    static Experiment shortExperiment(const Scratch& scratch, bool wideLayers = false) {
        Experiment experiment = toneExperiment(
            scratch, wideLayers
                         ? Json{{"intermediate_size", 512}, {"num_hidden_layers", 5}, {"initializer_range", 0.02}}
                         : Json::object());
        experiment.train.epochs = 2;
        experiment.train.learningRate = 1e-3;
        return experiment;
    }

private Q_SLOTS:
    void cleanup() { setAllocationVeto({}); }

    void aRunEndsTheSameWhereverAnAllocationFails() {
        const Scratch scratch;
        const std::uint64_t points = environment("HEADROOM_FULL") ? 50 : 12;
        std::set<std::string> phases;
        for (int variant = 0; variant < 4; ++variant) {
            Experiment experiment = shortExperiment(scratch, variant >= 2);
            experiment.model.freeze = variant % 2 == 0 ? std::vector<std::string>() : std::vector<std::string>{"cnn"};
            experiment.memory.strategy = variant < 2 ? Strategy::Auto : Strategy::Smallest;
            experiment.train.maxSteps = 4;
            // Allocations are counted from the plan on.
            std::uint64_t count = 0;
            std::uint64_t failAt = 0;
            const auto train = [&](const fs::path& folder, Watched& run) {
                count = 0;
                setAllocationVeto([&] { return run.history.plan && ++count == failAt; });
                fs::remove_all(folder);
                RunSummary summary = run.train(experiment, folder);
                setAllocationVeto({});
                return summary;
            };
            Watched unbroken;
            std::vector<std::uint64_t> stepEnds;
            unbroken.react = [&](const Event& event) {
                if (std::holds_alternative<StepEvent>(event)) {
                    stepEnds.push_back(count);
                }
            };
            const RunSummary expected = train(scratch / "unbroken", unbroken);
            QCOMPARE(unbroken.history.plan.value().plan.streams(), variant >= 2);
            const std::uint64_t allocations = count;
            // Loading, the last evaluation and an update have few allocations, so the first points are put there.
            std::vector<std::uint64_t> aimed{1, allocations};
            for (const std::uint64_t end : stepEnds) {
                aimed.insert(aimed.end(), {end, end - 3});
            }
            for (std::uint64_t point = 0; point < points; ++point) {
                failAt = point < aimed.size() ? aimed[point] : 1 + RandomKey(variant).with(point).bits() % allocations;
                Watched run;
                const RunSummary summary = train(scratch / "run", run);
                QCOMPARE(summary.error.value_or(Failure()).message, "");
                QCOMPARE(summary.oomRecoveries, 1);
                QCOMPARE(run.history.steps.size(), 4U);
                phases.insert(run.history.incidents.at(0).phase);
                // Nothing of the failed work is left for the repeat to run on top of.
                const Timeline& timeline = run.history.timeline;
                const Breakdown after = timeline.detailOf(timeline.failures().at(0) + 1).sample.live;
                QCOMPARE(after.of(TensorKind::Activations) + after.of(TensorKind::Workspace), 0);
                const MemorySample failed = timeline.detailOf(timeline.failures()[0]).sample;
                QCOMPARE(failed.live.total(), failed.allocatedBytes());
                QCOMPARE(run.history.incidents[0].report.figures.allocatedBytes, failed.allocatedBytes());
                VERIFY_AT_MOST(relativeGap(stored(scratch / "run", "model.safetensors"),
                                           stored(scratch / "unbroken", "model.safetensors")),
                               1e-5);
                VERIFY_AT_MOST(relativeGap(stored(scratch / "run", "optimizer.safetensors", "/exp_avg"),
                                           stored(scratch / "unbroken", "optimizer.safetensors", "/exp_avg")),
                               1e-5);
                QVERIFY(stored(scratch / "run", "optimizer.safetensors", "/step")
                            .equal(stored(scratch / "unbroken", "optimizer.safetensors", "/step")));
                QCOMPARE(summary.test.value().clips, 6);
                VERIFY_AT_MOST(std::abs(summary.test->of("loss") - expected.test.value().of("loss")), 1e-5);
            }
        }
        QCOMPARE(phases, (std::set<std::string>{"load", "forward", "backward", "optimizer", "evaluation"}));
    }

    void soDoesEachOtherTask() {
        for (const std::string kind : std::span(allTasks).subspan(1)) {
            const Scratch scratch;
            Experiment experiment = taskExperiment(scratch, kind, {{"model_type", "wavlm"}});
            experiment.task.loss = RegressionLoss::Concordance;
            experiment.train = {.batch = 5, .maxSteps = 2, .precision = Precision::Fp32};
            experiment.memory.microBatchFrames = 60;
            experiment.augment.speed = Range{0.9, 1.1};
            std::uint64_t allocations = 0;
            for (const std::uint64_t percent : {0, 6, 30, 60, 97}) {
                Watched run;
                std::uint64_t count = 0;
                setAllocationVeto([&] { return run.history.plan && ++count == allocations * percent / 100; });
                const fs::path folder = scratch / std::to_string(percent);
                const RunSummary summary = run.train(experiment, folder);
                setAllocationVeto({});
                allocations = percent == 0 ? count : allocations;
                QCOMPARE(summary.status, RunStatus::Finished);
                QCOMPARE(summary.oomRecoveries, percent == 0 ? 0 : 1);
                VERIFY_AT_MOST(relativeGap(stored(folder, "optimizer.safetensors", "exp_avg"),
                                           stored(scratch / "0", "optimizer.safetensors", "exp_avg")),
                               1e-4);
            }
        }
    }

    void aRunFallsBackToTheLastPlanAndReturns() {
        const Scratch scratch;
        Experiment experiment = shortExperiment(scratch, true);
        experiment.train.epochs = 3;
        Watched().train(experiment, scratch / "unbroken");
        Watched run;
        std::vector<PlanEvent> plans;
        run.react = [&](const Event& event) {
            if (const auto* plan = std::get_if<PlanEvent>(&event)) {
                plans.push_back(*plan);
            }
        };
        // From step 2 on nothing fits until all is in files. The move back then fails halfway, once.
        int untilMoveFails = 3;
        setAllocationVeto([&] {
            const bool pressed = run.history.stepsDone() == 1 && plans.back().plan.kindsInFiles < hostKindCount;
            return pressed || (!plans.empty() && plans.back().cause == "climb" && --untilMoveFails == 0);
        });
        const RunSummary summary = run.train(experiment, scratch / "run");
        setAllocationVeto({});
        QCOMPARE(summary.status, RunStatus::Finished);
        QVERIFY(summary.oomRecoveries > 3 && summary.hostPeakBytes > 0 && summary.filePeakBytes > 0);
        QCOMPARE(run.history.incidents.back().phase, "optimizer");
        QVERIFY(plans.back().cause == "climb" && plans.back().plan == plans.front().plan);
        VERIFY_AT_MOST(relativeGap(stored(scratch / "run", "model.safetensors"),
                                   stored(scratch / "unbroken", "model.safetensors")),
                       1e-5);
        VERIFY_CONTAINS(bytesOf(scratch / "run/events.jsonl"), R"({"event":"recovery","step":2,"phase":"forward")");
    }

    void whenTheLastPlanFailsTheRunIsSavedAndResumes() {
        const Scratch scratch;
        const Experiment experiment = shortExperiment(scratch);
        Watched().train(experiment, scratch / "unbroken");
        Watched run;
        setAllocationVeto([&] { return run.history.stepsDone() == 2; });
        const RunSummary summary = run.train(experiment, scratch / "run");
        setAllocationVeto({});
        QCOMPARE(summary.error.value().kind, ErrorKind::OutOfMemory);
        VERIFY_CONTAINS(summary.error->message, "forward pass of step 3");
        QCOMPARE(fs::read_symlink(scratch / "run/checkpoints/last"), "step-2");
        QCOMPARE(resume(scratch / "run").oomRecoveries, summary.oomRecoveries);
        QVERIFY(lastWeights(scratch / "run") == lastWeights(scratch / "unbroken"));
    }

    void liveMemoryIsFlatOverTwoThousandSteps() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch, {{"num_hidden_layers", 2}});
        experiment.memory.strategy = Strategy::Smallest;
        experiment.train = {.batch = 1, .maxSteps = 2000, .precision = Precision::Fp32};
        Job job = prepareJob(experiment);
        const RunPlan plan = planRun(workloadOf(job), job.notices);
        std::multiset<std::pair<std::int64_t, std::int64_t>> resting;
        const EventSink sink = [&](const Event& event) {
            const auto* chunk = std::get_if<TraceChunk>(&event);
            decodeSamples(chunk != nullptr ? chunk->samples : "", [&](const MemorySample& sample) {
                if (sample.phase == Phase::Optimizer) {
                    resting.emplace(sample.allocatedBytes(), sample.summary.at(SummaryRow::Allocations).current);
                }
                return true;
            });
        };
        RunSummary summary;
        LossScale scale;
        Executor executor(job, plan, summary, sink, {});
        executor.load({}, {});
        while (summary.steps < 2000) {
            const double loss = executor.step(summary.steps + 1, scale).event.loss;
            ++summary.steps;
            executor.endStep(loss);
            if (summary.steps % 100 == 0) {
                executor.evaluate(Part::Validation);
            }
        }
        executor.flushMemory();
        QCOMPARE(resting.count(*resting.begin()), 2000U);
    }

    void predictionAndFeaturesFallBackOnSlices() {
        const Scratch scratch;
        Watched().train(shortExperiment(scratch), scratch / "run");
        const std::vector<std::string> audio{scratch.writeAudio("long.wav", tone(300, 960000, 16000, 1))};
        Experiment settings{.model = {.source = scratch / "run"}, .device = {.use = {"cpu"}}};
        const double roomy = predictClips(settings, audio).clips.at(0).scores.at(0).second;
        settings.memory.budget = 8 << 20; // The first conv's output and its activation take 12 MiB.
        VERIFY_AT_MOST(std::abs(predictClips(settings, audio).clips.at(0).scores.at(0).second - roomy), 1e-5);
        QCOMPARE(extractFeatures(settings, audio, scratch / "features.safetensors").frames.at(0), 2999);
        settings.memory.budget = 1 << 20;
        VERIFY_CONTAINS(refusalOf([&] { predictClips(settings, audio); }, ErrorKind::OutOfMemory), "long.wav, 1 min");
    }
};

HEADROOM_TEST(RecoveryTest)
#include "recovery_test.moc"
