#include "analysis/estimate.h"
#include "experiment/keys.h"
#include "runs/run_folder.h"
#include "support/predicted.h"
#include "support/ranks.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "toys/toy_architecture.h"
#include "toys/toy_task.h"
#include "worker/jobs.h"

using namespace headroom;
using namespace headroom::test;

/// An architecture and a task that the core has never heard of.
class ToysTest : public QObject {
    Q_OBJECT

    static Experiment toyExperiment(const Scratch& scratch, const std::string& model, const std::string& task) {
        Experiment experiment = taskExperiment(scratch, "regress", {{"model_type", model}, {"mask_time_prob", 0}});
        setKey(experiment, "task.kind", task);
        experiment.train.epochs = 12;
        experiment.train.learningRate = 3e-3;
        return experiment;
    }

private Q_SLOTS:
    void initTestCase() {
        static const ToyArchitecture architecture;
        static const ToyTask task;
        registerArchitecture(architecture);
        registerKernels(architecture, {std::make_shared<ToyForward<TensorOps, ToyWindows>>()});
        registerTask(task);
        registerKernels(task, std::make_unique<ToyKernels>());
    }

    void trainsWithinItsForecastAndPredicts_data() {
        QTest::addColumn<std::string>("model");
        QTest::addColumn<std::string>("task");
        QTest::newRow("both") << std::string("toy") << std::string("toy");
        QTest::newRow("the architecture") << std::string("toy") << std::string("regress");
        QTest::newRow("the task") << std::string("wav2vec2") << std::string("toy");
    }

    void trainsWithinItsForecastAndPredicts() {
        QFETCH(std::string, model);
        QFETCH(std::string, task);
        const Scratch scratch;
        Experiment experiment = toyExperiment(scratch, model, task);
        Watched run;
        const RunSummary summary = run.train(experiment, scratch / "run");
        QCOMPARE(summary.status, RunStatus::Finished);
        const auto& steps = run.history.steps;
        const auto lossOf = [](std::span<const StepEvent> some) {
            return std::transform_reduce(some.begin(), some.end(), 0.0, std::plus(), std::mem_fn(&StepEvent::loss));
        };
        VERIFY_AT_MOST(lossOf(std::span(steps).last(6)), 0.7 * lossOf(std::span(steps).first(6)));
        VERIFY_AT_MOST(33 * std::abs(summary.plannedPeakBytes - summary.peakBytes), summary.peakBytes);

        // Its metric comes back by name from the events and from the table of scores.
        const std::string metric = headlineMetric(task);
        const RunFolder folder(scratch / "run");
        RunHistory stored;
        folder.readEvents([&](const Event& event) { stored.add(event); });
        const double score = stored.end.value().test.value().of(metric);
        const ClipScores table = readClipScores(folder.scoresFile("test"));
        VERIFY_AT_MOST(std::abs(pooledMetrics({&table, 1}).at(metric) - score), 1e-5);

        experiment.model.source = folder.root();
        QCOMPARE(predictClips(experiment, {scratch / "audio/0.wav"}).clips.at(0).scores.at(0).first, "arousal");
    }

    /// The concordance needs a first pass over the step, and the others do not.
    void aJobTrainsEachOfItsTasksHoweverItsStepsAreCut() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(scratch, "classify");
        experiment.train.epochs = 2;
        Watched alone;
        alone.train(experiment, scratch / "alone");
        setKey(experiment, "heads", Json::parse(R"({"1": {"kind": "toy", "targets": "arousal"},
            "2": {"kind": "regress", "targets": "arousal, valence", "loss": "concordance"},
            "3": {"kind": "ctc", "targets": "text"}})"));
        Watched whole;
        const RunSummary summary = whole.train(experiment, scratch / "whole");
        QCOMPARE(summary.status, RunStatus::Finished);
        QVERIFY(whole.history.steps.at(0).loss > alone.history.steps.at(0).loss + 1);
        VERIFY_AT_MOST(33 * std::abs(summary.plannedPeakBytes - summary.peakBytes), summary.peakBytes);
        std::set<std::string> learning;
        for (const StoredTensor& tensor :
             readCheckpointIndex(scratch / "whole/checkpoints/last/optimizer.safetensors")) {
            std::vector<float> values(elementCount(tensor.shape));
            readTensorBytes(tensor, values.data());
            if (tensor.name.starts_with("heads.") && tensor.name.ends_with(".weight/exp_avg_sq") &&
                std::ranges::max(values) > 0) {
                learning.insert(tensor.name.substr(0, 7));
            }
        }
        QCOMPARE(learning, (std::set<std::string>{"heads.1", "heads.2", "heads.3"}));

        experiment.memory.microBatchFrames = 1;
        Watched().train(experiment, scratch / "cut");
        VERIFY_AT_MOST(gapBetween(scratch / "cut", scratch / "whole"), 1e-4);
    }

    void itsBlocksHaveItsOwnNames() {
        const Scratch scratch;
        Experiment experiment = toyExperiment(scratch, "toy", "toy");
        setKey(experiment, "model.freeze", Json::array({"windows", "1"}));
        const ModelPlan model = describeJob(experiment).model;
        QCOMPARE(model.spec.blocks.titleOf(model.selection.firstLearningBlock()), "Layer 2");
        QCOMPARE(Watched().train(experiment, scratch / "cached").status, RunStatus::Finished);
        setKey(experiment, "model.freeze", Json::array({"cnn"}));
        VERIFY_CONTAINS(refusalOf([&] { describeJob(experiment); }), "cnn, which Toy lacks");
    }
};

HEADROOM_TEST(ToysTest)
#include "toys_test.moc"
