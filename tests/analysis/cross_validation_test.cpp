#include "analysis/comparison.h"
#include "analysis/cross_validation.h"
#include "analysis/score_sheet.h"
#include "analysis/workspace.h"
#include "jobs/run_trash.h"
#include "runs/resume.h"
#include "runs/run_folder.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/jobs.h"

using namespace headroom;
using namespace headroom::test;

class CrossValidationTest : public QObject {
    Q_OBJECT

    static Json validate(const Experiment& experiment, const FoldDesign& design, const fs::path& folder,
                         const Watched& run = {}) {
        return crossValidate(experiment, design, folder, run.sink, run.control);
    }

    static Experiment shortExperiment(const Scratch& scratch, const std::string& kind = "classify") {
        Experiment experiment = taskExperiment(scratch, kind);
        experiment.train.epochs = 2;
        return experiment;
    }

private Q_SLOTS:
    void everySpeakerIsTestedOnceForEachSeed() {
        const Scratch scratch;
        Json record = validate(shortExperiment(scratch), {"4", 2}, scratch / "cv");
        std::multiset<std::string> tested;
        double sum = 0;
        for (Json& fold : record["folds"]) {
            tested.insert(fold["test_groups"].begin(), fold["test_groups"].end());
            QVERIFY(!fold["validation_groups"].empty());
            QVERIFY(std::ranges::find_first_of(fold["validation_groups"], fold["test_groups"]) ==
                    fold["validation_groups"].end());
            for (Json& run : fold["runs"]) {
                sum += readJsonObject(scratch / "cv" / run["run"].get<std::string>() /
                                      "run.json")["summary"]["test"]["unweighted_accuracy"]
                           .get<double>();
            }
        }
        QVERIFY((tested == std::multiset<std::string>{"s1", "s2", "s3", "s4"}));
        const Json score = record["unweighted_accuracy"];
        VERIFY_AT_MOST(std::abs(score["mean"].get<double>() - sum / 8), 1e-12);
        QVERIFY(score["low"] <= score["mean"] && score["mean"] <= score["high"]);
        QVERIFY(lastWeights(scratch / "cv/fold-1-seed-0") != lastWeights(scratch / "cv/fold-1-seed-1"));
        QCOMPARE(compareScores(scratch / "cv", scratch / "cv").clips, 24U);
        const RunEntry entry = readRunWithFolds(scratch / "cv", "cv");
        QVERIFY(entry.state == RunState::Finished && entry.test.low == score["low"] && entry.peakBytes > 0);
    }

    void eachCorpusIsLeftOutInTurn() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.train.epochs = 1;
        std::string rows = "file,class,actor\n";
        for (std::size_t clip = 0; clip < 9; ++clip) {
            const std::string name = std::to_string(clip) + ".wav";
            scratch.writeAudio("other/" + name, tone(300, 3000 + clip));
            rows += name + std::array{",low,s", ",high,s", ",odd,s"}[clip % 3] + std::to_string(clip / 3 + 1) + "\n";
        }
        experiment.data = {.sources = {experiment.data.sources.front(), scratch.write("other/clips.csv", rows)}};
        experiment.data.fixes.relabel = {{"other/0.wav", "high"}};
        QCOMPARE(validate(experiment, {"corpus"}, scratch / "cv")["folds"].size(), 2U);
        const HeldOutScores scores = heldOutScoresOf(scratch / "cv");
        const ScoreSheet sheet = scoreSheetOf(scores.tables);
        QCOMPARE(sheet.groups.size(), 7U);
        QCOMPARE(std::ranges::find(sheet.corpora, "other", &ScoreSheet::Group::name)->clips, 6U);
        for (const char* kind : {"shared_ids", "relabelled", "unseen_classes"}) {
            QVERIFY2(std::ranges::count(scores.caveats, kind, &Caveat::kind) == 1, kind);
        }

        experiment.model.source = scratch / "cv/fold-other-seed-0";
        experiment.data.filters = {"corpus = other"};
        const Evaluation again = evaluateModel(experiment, {{"odd", ""}}, scratch / "again.csv");
        for (const Caveats& caveats : {again.caveats, heldOutScoresOf(scratch / "again.csv").caveats}) {
            QCOMPARE(caveats, Caveats{relabelledCaveat(1, 6)});
        }
    }

    void aFoldsTestClipsHaveNoSayInItsChoices() {
        const Scratch scratch;
        const Experiment experiment = shortExperiment(scratch);
        const FoldDesign design{"speaker", 1, true, {"train.learning_rate=1e-9,5e-3"}};
        Json before = validate(experiment, design, scratch / "before")["folds"][0];
        QVERIFY(before["test_groups"] == Json{"s1"});
        QCOMPARE(readRunEntry(scratch / "before", "").settings.at("model.taps"), "by each fold's probe");
        VERIFY_CONTAINS(readRunEntry(scratch / "before", "").settings.at("train.learning_rate"), "best of");
        for (std::size_t clip = 0; clip < 6; ++clip) {
            scratch.writeAudio("audio/" + std::to_string(clip) + ".wav",
                               tone(clip % 2 == 1 ? 300 : 3000, 3000 + clip * 5 % 12 * 900, 16000, 99 + clip));
        }
        Json after = validate(experiment, design, scratch / "after")["folds"][0];
        QVERIFY(after["loss"] != before["loss"] && after["tap"] == before["tap"]);
        for (const char* choice : {"run", "settings", "best_step"}) {
            QVERIFY(after["runs"][0][choice] == before["runs"][0][choice]);
        }
        const std::string run = after["runs"][0]["run"];
        QVERIFY(lastWeights(scratch / "after" / run) == lastWeights(scratch / "before" / run));
    }

    void oneThatIsStoppedResumesFromItsFolderAlone() {
        const Scratch scratch;
        const Experiment experiment = shortExperiment(scratch, "regress");
        const Json whole = validate(experiment, {"3"}, scratch / "whole");
        Watched stopped;
        int steps = 0;
        stopped.react = [&](const Event& event) {
            stopped.control.stop = stopped.control.stop || (std::holds_alternative<StepEvent>(event) && ++steps == 7);
        };
        VERIFY_CONTAINS(
            refusalOf([&] { validate(experiment, {"3"}, scratch / "cv", stopped); }, ErrorKind::Interrupted),
            "To resume");
        QVERIFY(readRunEntry(scratch / "cv", "").state == RunState::Stopped);
        VERIFY_CONTAINS(refusalOf([&] { foldScoresOf(scratch / "cv"); }), "has not finished");
        QVERIFY(validate(duplicateRun(scratch / "cv"), foldDesignOf(scratch / "cv"), scratch / "cv")["concordance"] ==
                whole["concordance"]);
        VERIFY_CONTAINS(refusalOf([&] { validate(experiment, {"4"}, scratch / "cv"); }), "another data.folds");
    }

    void aFinishedOneOutlastsWhatComesAfter() {
        const Scratch scratch;
        Experiment experiment = shortExperiment(scratch);
        experiment.train.epochs = 1;
        const fs::path folder = scratch / "cv";
        validate(experiment, {"2"}, folder);
        setRunNotes(folder, "keep me");
        const std::string record = bytesOf(folder / crossValidationName);
        Watched stopped;
        stopped.react = [&](const Event& event) {
            stopped.control.stop = stopped.control.stop || std::holds_alternative<StepEvent>(event);
        };
        VERIFY_CONTAINS(refusalOf(
                            [&] {
                                validate(experiment, {"2", 2}, folder, stopped);
                            },
                            ErrorKind::Interrupted),
                        "The earlier result stands");
        VERIFY_CONTAINS(refusalOf([&] { requireFreeFolder(folder); }), "holds a cross-validation");
        VERIFY_CONTAINS(refusalOf([&] { trashRun(folder / "fold-1-seed-0"); }), "whose scores need it");
        QCOMPARE(bytesOf(folder / crossValidationName), record);

        validate(experiment, {"2", 2}, folder);
        QCOMPARE(duplicateRun(folder).notes, "keep me");
        const ScoreSheet sheet = scoreSheetOf(foldScoresOf(folder));
        QCOMPARE(sheet.clips.size(), 48U);
        QCOMPARE(sheet.worstClips(100).size(), 24U);

        // The same predictions, in one table and in uneven folds.
        validate(experiment, {"3"}, scratch / "three");
        std::string all;
        for (const char* fold : {"fold-1-seed-0", "fold-2-seed-0", "fold-3-seed-0"}) {
            const std::string own = bytesOf(RunFolder(scratch / "three" / fold).scoresFile("test"));
            all += own.substr(all.empty() ? 0 : own.find('\n') + 1);
        }
        const PairedComparison same = compareScores(scratch / "three", scratch.write("all.tsv", all));
        VERIFY_AT_MOST(std::abs(same.difference.byMetric.at("loss").mean), 1e-12);
    }

    void aBadDesignIsRefusedBeforeAnythingIsWritten() {
        const Scratch scratch;
        const Experiment experiment = shortExperiment(scratch);
        for (const auto& entry : std::vector<std::pair<FoldDesign, std::string>>{
                 {{"9"}, "4 "},
                 {{"4", 0}, "number of seeds"},
                 {{"pitch"}, "cut across speakers"},
                 {{"4", 1, true, {"model.taps=1,2"}}, "its probe does"},
                 {{"4", 1, false, {"train.seed=1,2"}}, "cannot choose train.seed"},
                 {{"4", 1, false, {"train.batch=2,none"}}, "train.batch"}}) {
            VERIFY_CONTAINS(refusalOf([&] { validate(experiment, entry.first, scratch / "cv"); }), entry.second);
            QVERIFY(!fs::exists(scratch / "cv"));
        }
    }
};

HEADROOM_TEST(CrossValidationTest)
#include "cross_validation_test.moc"
