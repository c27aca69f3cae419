#include "base/text.h"
#include "experiment/catalog.h"
#include "experiment/keys.h"
#include "jobs/requests.h"
#include "support/predicted.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "tasks/task_fit.h"
#include "worker/jobs.h"

using namespace headroom;
using namespace headroom::test;

/// Whole runs of each task, and what is done with them afterwards.
class TasksTest : public QObject {
    Q_OBJECT

    static Evaluation evaluated(const Experiment& data, const fs::path& model, const Renames& map = {},
                                const fs::path& table = {}) {
        return evaluateModel({.data = data.data, .model = {.source = model}, .device = data.device}, map, table, {},
                             true);
    }

    static std::string noticesOf(const Experiment& experiment) {
        std::string text;
        for (const Notice& notice : prepareJob(experiment).notices) {
            text += notice.message + "\n";
        }
        return text;
    }

private Q_SLOTS:
    void aLabelColumnLeftFromAClassifierIsNoTarget() {
        for (const auto& [kind, text] : {std::pair{"speaker", "s1"}, {"ctc", "lo oo"}, {"regress", ""}}) {
            const Scratch scratch;
            Experiment experiment = taskExperiment(scratch, kind);
            experiment.data.label = "pitch";
            QCOMPARE(prepareJob(experiment).targets().byClip.at(0).text, text);
            VERIFY_CONTAINS(noticesOf(experiment), "data.label is not read");
        }
    }

    void aSurveyShowsWhatTheTaskWouldRefuse() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(scratch, "regress");
        experiment.data = {
            .sources = {scratch.write("t.csv", "path,arousal,word\naudio/0.wav,−1,a\naudio/1.wav,high,b\n")},
            .validation = {.share = 0},
            .hasClasses = false};
        const auto survey = [&] { return surveyForTask(listClips(experiment.data), experiment, baseModelSpec()); };
        QCOMPARE(survey().targetColumns, std::vector<std::string>{"arousal"});
        QCOMPARE(survey().summary.faulty, 1);
        VERIFY_CONTAINS(survey().flawsOf(1).at(0), "not a number");
        experiment.task.targets = {"word"};
        VERIFY_CONTAINS(survey().taskRefusal, "no clip's word suits the task");
        QCOMPARE(survey().summary.faulty, 0);
    }

    void settingsThatMayDisappointAreNoted() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch, {{"mask_time_prob", 0.05}});
        experiment.model.lora = {"2"};
        experiment.train.maxSteps = 1;
        experiment.train.unfreezeAt = 5;
        VERIFY_CONTAINS(noticesOf(experiment), "these are fully fine-tuned");
        VERIFY_CONTAINS(noticesOf(experiment), "never reaches train.unfreeze_at");
        Experiment idle = experiment;
        idle.model.taps = {"1"};
        idle.model.freeze = {"cnn"};
        idle.train.blockRates = {{"cnn", 1e-3}, {"1", 1e-3}};
        idle.task.margin = 0.2;
        for (const char* part : {"not loaded: Layer 2.", "do not train: cnn.", "no effect on this job: task.margin."}) {
            VERIFY_CONTAINS(noticesOf(idle), part);
        }
        Watched().train(experiment, scratch / "run");
        experiment.model = {.source = scratch / "run"};
        setKey(experiment, "task.kind", "pretrain");
        VERIFY_CONTAINS(noticesOf(experiment), "has no quantiser");
        VERIFY_CONTAINS(noticesOf(experiment), "model.time_mask = 0.65 is usual");
    }

    void classFoldersWithOddNamesKeepTheirHead() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        for (int clip = 0; clip < 4; ++clip) {
            const std::string folder = clip % 2 == 0 ? "odd/joy /" : "odd/\xC4rger/";
            scratch.writeAudio(folder + std::to_string(clip) + ".wav", tone(300, 3000, 16000, clip + 1));
        }
        experiment.data = {.sources = {scratch / "odd"}, .validation = {.share = 0}};
        experiment.train.epochs = 1;
        Watched().train(experiment, scratch / "run");
        QCOMPARE(evaluated(experiment, scratch / "run").labels, (std::vector<std::string>{"joy ", "Ärger"}));
        experiment.model.source = scratch / "run";
        QVERIFY(prepareJob(experiment).model.hasStoredHead());
    }

    void aRegressionsColumnsFollowTheMap() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(scratch, "regress");
        experiment.train.maxSteps = 1;
        Watched().train(experiment, scratch / "run");
        evaluated(experiment, scratch / "run", {{"arousal", "valence"}, {"valence", "arousal"}}, scratch / "s.csv");
        const auto cells = splitList(splitList(bytesOf(scratch / "s.csv"), '\n').at(1));
        QVERIFY(cells.at(2) == "3" && cells.at(4) == "2");
        VERIFY_CONTAINS(refusalOf([&] {
                            evaluated(experiment, scratch / "run", {{"valence", "arousl"}});
                        }),
                        "Did you mean");
        QCOMPARE(evaluated(experiment, scratch / "run").caveats.at(0).kind, "trained_clips");
        experiment.data = {.sources = {scratch.write("part.csv", "path,V\naudio/0.wav,3\naudio/1.wav,1\n")}};
        VERIFY_CONTAINS(refusalOf([&] { evaluated(experiment, scratch / "run"); }), "COLUMN=arousal");
        VERIFY_CONTAINS(refusalOf([&] { evaluated(experiment, scratch / "run", {{"valence", "V"}}); }), "V=valence");
        const auto columns =
            evaluated(experiment, scratch / "run", {{"V", "valence"}}, scratch / "part-scores.csv").scores.columns;
        QVERIFY(columns.size() == 1 && columns[0].name == "valence");
        VERIFY_CONTAINS(bytesOf(scratch / "part-scores.csv"), ",3," + cells.at(5).substr(0, 5));
        experiment.data = {.sources = {scratch / "s.csv"}};
        VERIFY_CONTAINS(refusalOf([&] { evaluated(experiment, scratch / "run", {}, scratch / "s.csv"); }),
                        "read from this file");
    }

    void aTablesExtensionCountsInAnyCase() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(scratch, "classify");
        experiment.train.maxSteps = 1;
        Watched().train(experiment, scratch / "run");
        evaluated(experiment, scratch / "run", {}, scratch / "X.TSV");
        QVERIFY(bytesOf(scratch / "X.TSV").starts_with("path\tsegment\t"));
    }

    void resumesAndExportsWithTheSameResults() {
        for (const std::string kind : allTasks) {
            const Scratch scratch;
            Experiment experiment = taskExperiment(scratch, kind, {{"model_type", "wavlm"}, {"mask_time_prob", 0.4}});
            experiment.model.freeze = {"cnn"};
            experiment.model.lora = {"2"};
            experiment.model.taps =
                kind == "regress" ? std::vector<std::string>{"0", "2"} : std::vector<std::string>{"2"};
            experiment.task.gumbelDecay = 0.8;
            experiment.train.unfreezeAt = 2;
            experiment.train.epochs = 2;
            experiment.memory = {.microBatchFrames = 60, .cache = CachePlace::Memory};
            if (kind == "classify") {
                experiment.augment = {Range{10, 30}, Range{-6, 6}, Range{0.9, 1.1}};
            }
            const RunSummary whole = Watched().train(experiment, scratch / "whole");
            QCOMPARE(whole.status, RunStatus::Finished);
            Watched broken;
            broken.react = [&](const Event&) { broken.control.stop = broken.history.stepsDone() == 4; };
            QCOMPARE(broken.train(experiment, scratch / "broken").status, RunStatus::Stopped);
            QCOMPARE(resume(scratch / "broken").status, RunStatus::Finished);
            QVERIFY(lastWeights(scratch / "broken") == lastWeights(scratch / "whole"));

            // With no cache, other micro-batches and the adapters merged.
            exportModel(scratch / "whole", scratch / "export");
            experiment.data.filters = {kind == "speaker" ? "speaker in s3, s4" : "speaker = s3"};
            for (const char* model : {"whole", "export"}) {
                const Scores scores = evaluated(experiment, scratch / model).scores;
                for (const MetricInfo& metric : taskInfo(kind).metrics) {
                    VERIFY_AT_MOST(std::abs(scores.of(metric.name) - whole.validation.value().of(metric.name)), 1e-4);
                }
            }
            VERIFY_CONTAINS(refusalOf([&] { exportModel(scratch / "whole", scratch / "export"); }), "replaces nothing");
        }
    }

    void aRunIsAModelThatEndsAtItsTap() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.model.taps = {"1", "2"};
        experiment.train.maxSteps = 1;
        Watched().train(experiment, scratch / "run");
        experiment.model = {.source = scratch / "run"};
        const Job job = prepareJob(experiment);
        QVERIFY(job.model.spec.layers == 2 && job.model.selection.taps == (std::set{1, 2}) &&
                job.model.hasStoredHead());
        VERIFY_CONTAINS(noticesOf(experiment), "own head is kept.");
        experiment.model.taps = {"0", "2"};
        VERIFY_CONTAINS(noticesOf(experiment), "trained on other taps");
        QCOMPARE(prepareJob(experiment).model.weights.missing, std::vector<std::string>{"layer_weights"});
        experiment.model.taps = {"3"};
        VERIFY_CONTAINS(refusalOf([&] { describeJob(experiment); }), "this model has 2 layers");
    }

    void aCollapseIsWarnedOfAndLeavesNoBest() {
        const Scratch scratch;
        Experiment experiment =
            taskExperiment(scratch, "pretrain", {{"num_codevectors_per_group", 1}, {"mask_time_prob", 0.6}});
        experiment.train.epochs = 1;
        const RunSummary summary = Watched().train(experiment, scratch / "run");
        QVERIFY(summary.status == RunStatus::Finished && summary.bestStep == 0 &&
                !fs::exists(scratch / "run/checkpoints/best"));
        VERIFY_CONTAINS(bytesOf(scratch / "run/events.jsonl"), "The codebook has collapsed");
        VERIFY_CONTAINS(
            refusalOf([&] { predictClips({.model = {.source = scratch / "run"}}, {scratch / "audio/0.wav"}); }),
            "predicts nothing");
        VERIFY_CONTAINS(exportModel(scratch / "run", scratch / "export").notices.at(0).message, "no best checkpoint");
        experiment.data.validation = {.share = 0};
        QCOMPARE(Watched().train(experiment, scratch / "unvalidated").bestStep, 0);
    }

    void anotherCorpusIsScoredThroughALabelMap() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.train.maxSteps = 1;
        Watched().train(experiment, scratch / "run");
        experiment.data = {.sources = {scratch.write(
                               "other.csv", "path,label\naudio/0.wav,tief\naudio/1.wav,high\naudio/2.wav,still\n")}};
        const auto refusal = [&](const Renames& map, const fs::path& table = {}) {
            return refusalOf([&] { evaluated(experiment, scratch / "run", map, table); });
        };
        VERIFY_CONTAINS(refusal({}), "The model has no class still, tief");
        VERIFY_CONTAINS(refusal({{"teif", "low"}}), "Did you mean \"tief\"");
        const Renames map = parseLabelMap({"tief = low, still="});
        VERIFY_CONTAINS(refusal(map, scratch / "other.csv"), "other.csv");
        const Evaluation evaluation = evaluated(experiment, scratch / "run", map, scratch / "s.csv");
        QCOMPARE(evaluation.scores.clips, 2);
        VERIFY_CONTAINS(evaluation.notices.back().message, "1 filtered");
        const auto lines = splitList(bytesOf(scratch / "s.csv"), '\n');
        QCOMPARE(lines.at(0), "path,segment,group,label,prediction,p(high),p(low),loss");
        const Prediction first =
            predictClips({.model = {.source = scratch / "run"}}, {scratch / "audio/0.wav"}).clips.at(0);
        VERIFY_CONTAINS(lines.at(1), "0.wav,,,low," + first.label);
        VERIFY_AT_MOST(std::abs(parseNumber(splitList(lines[1]).rbegin()[1]).value() - first.scores.at(1).second),
                       1e-5);
    }
};

HEADROOM_TEST(TasksTest)
#include "tasks_test.moc"
