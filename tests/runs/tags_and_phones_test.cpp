#include "analysis/estimate.h"
#include "experiment/keys.h"
#include "runs/run_folder.h"
#include "support/predicted.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/jobs.h"

using namespace headroom;
using namespace headroom::test;

/// Whole runs that learn tags or phones.
class TagsAndPhonesTest : public QObject {
    Q_OBJECT

    static Evaluation scoredOn(const DataSettings& data, const fs::path& model, const Renames& map = {}) {
        return evaluateModel({.data = data, .model = {.source = model}, .device = {.use = {"cpu"}, .threads = 1}}, map,
                             {}, {}, true);
    }

    /// Stops after step 4, and goes on.
    static RunSummary trainInTwoGoes(const Experiment& experiment, const fs::path& folder,
                                     const std::function<void()>& between = {}) {
        Watched broken;
        broken.react = [&](const Event&) { broken.control.stop = broken.history.stepsDone() == 4; };
        broken.train(experiment, folder);
        if (between) {
            between();
        }
        return resume(folder);
    }

private Q_SLOTS:
    void thresholdsOfValidationServeTheTestAndEveryLaterUse() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(scratch, "multilabel");
        const RunSummary summary = trainInTwoGoes(experiment, scratch / "run");
        const Thresholds chosen = summary.validation.value_or(Scores()).thresholds;
        const Scores test = summary.test.value_or(Scores());
        QVERIFY(chosen.size() == 3 && chosen.at("third") != usualThreshold && test.thresholds == chosen);
        QCOMPARE(Watched().train(experiment, scratch / "whole").validation.value_or(Scores()).thresholds, chosen);
        QVERIFY(lastWeights(scratch / "run") == lastWeights(scratch / "whole"));
        const ClipScores table = readClipScores(RunFolder(scratch / "run").scoresFile("test"));
        for (const auto& [metric, value] : pooledMetrics({&table, 1})) {
            VERIFY_AT_MOST(std::abs(value - test.of(metric)), 1e-6);
        }

        exportModel(scratch / "run", scratch / "export");
        experiment.data.filters = {"speaker = s4"};
        for (const char* model : {"run", "export"}) {
            const Scores scores = scoredOn(experiment.data, scratch / model).scores;
            QVERIFY(scores.thresholds == chosen && scores.of("micro_f1") == test.of("micro_f1"));
            const ScoredClip& clip = table.clips.front();
            const Experiment settings{.model = {.source = scratch / model}, .device = experiment.device};
            QCOMPARE(predictClips(settings, {clip.source.file}).clips.at(0).labels, splitList(clip.prediction, ';'));
        }

        experiment.model = {.source = scratch / "run"}; // Its thresholds are not those of the weights to come.
        experiment.data = {.sources = experiment.data.sources, .validation = {.share = 0}};
        experiment.train.maxSteps = 1;
        QVERIFY(prepareJob(experiment).model.hasStoredHead());
        Watched().train(experiment, scratch / "again");
        QCOMPARE(scoredOn(experiment.data, scratch / "again").scores.thresholds.at("third"), usualThreshold);
    }

    void otherDataIsMatchedToTheModelsTags() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(scratch, "multilabel");
        experiment.train.maxSteps = 1;
        Watched().train(experiment, scratch / "run");
        const auto truthOf = [&](const std::string& rows, const Renames& map) {
            const Evaluation evaluation =
                scoredOn({.sources = {scratch.write("other.csv", rows)}}, scratch / "run", map);
            const std::vector<ScoredClip> clips = parseClipScores(evaluation.table, "scores").clips;
            return clips.at(0).truth + "/" + clips.at(1).truth;
        };
        const std::string lists = "path,labels\naudio/0.wav,tief|THIRD\naudio/1.wav,still\n";
        VERIFY_CONTAINS(refusalOf([&] { truthOf(lists, {}); }), "The model has no tag still, tief");
        QCOMPARE(truthOf(lists, {{"tief", "low"}, {"still", ""}}), "low;third/");
        QCOMPARE(truthOf("path,Third,hoch\naudio/0.wav,yes,no\naudio/1.wav,yes,yes\n", {{"hoch", "high"}}),
                 "third/high;third");
    }

    void aProbeFindsTags() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(scratch, "multilabel");
        const LayerProbe probe = probeLayers(experiment, {});
        QCOMPARE(probe.metric, "mean_average_precision");
        QVERIFY(probe.scoreOf(probe.bestTap).mean > 0.7 && probe.taps.at(0).byMetric.at("micro_f1").mean > 0.7);
    }

    void aClassifierThatWasTrainedOnListsStillResumes() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(scratch, "multilabel");
        setKey(experiment, "task.kind", "classify");
        experiment.data.label = "tags";
        experiment.task.separator = "none";
        const RunFolder run(scratch / "run");
        const auto forgetTheKey = [&] { // As an earlier release stored it.
            Experiment stored = run.experiment();
            stored.task.separator = TaskSettings().separator;
            saveExperiment(run.experimentFile(), stored);
        };
        QCOMPARE(trainInTwoGoes(experiment, run.root(), forgetTheKey).status, RunStatus::Finished);
        QCOMPARE(scoredOn(experiment.data, run.root()).labels.at(1), "high;third");
    }

    void phonesResumeExportAndAreScoredBeforeMoreTraining() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(scratch, "phones");
        const RunSummary first = trainInTwoGoes(experiment, scratch / "run");
        const Scores validation = first.validation.value_or(Scores());
        QCOMPARE(keysOf(validation.metrics), (std::vector<std::string>{"loss", "phone_error_rate"}));
        QVERIFY(!first.beforeTraining);

        experiment.model = {.source = exportModel(scratch / "run", scratch / "export").folder};
        QCOMPARE(scoredOn(experiment.data, scratch / "export").task, "phones");
        const Scores before = trainInTwoGoes(experiment, scratch / "more").beforeTraining.value_or(Scores());
        for (const auto& [metric, value] : validation.metrics) {
            VERIFY_AT_MOST(std::abs(before.of(metric) - value), 1e-4);
        }
    }
};

HEADROOM_TEST(TagsAndPhonesTest)
#include "tags_and_phones_test.moc"
