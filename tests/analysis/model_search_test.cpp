#include "analysis/comparison.h"
#include "analysis/model_search.h"
#include "analysis/workspace.h"
#include "runs/run_folder.h"
#include "support/predicted.h"
#include "support/pretrained.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "tasks/kept_clips.h"

using namespace headroom;
using namespace headroom::test;

class ModelSearchTest : public QObject {
    Q_OBJECT

    static Json search(const Experiment& experiment, const fs::path& folder, const SearchDesign& design = {}) {
        const Watched watched;
        return searchModels(experiment, design, folder, watched.sink, watched.control);
    }

    static Experiment frozen(Experiment experiment) {
        experiment.model.freeze = {"all"};
        return experiment;
    }

    static std::string stagesOf(const Json& record) {
        std::string stages;
        for (const Json& row : record["leaderboard"]) {
            stages += row["stage"].get<std::string>() + (row.contains("skipped") ? " skipped; " : "; ");
        }
        return stages;
    }

private Q_SLOTS:
    void classesTagsAndNumbersGetAModelOfAllButTheTestClips() {
        for (const char* kind : {"classify", "multilabel", "regress"}) {
            const Scratch scratch;
            const Experiment experiment = frozen(pitchExperiment(scratch, kind));
            const Json record = search(experiment, scratch / "auto");
            QCOMPARE(stagesOf(record),
                     std::string("layers; mixes of layers; pooling; trimming silence; regularisation; "));
            const Estimate score = searchScoreOf(record).value();
            QVERIFY2(score.mean > 0.5 && score.low < score.mean && score.mean <= score.high,
                     toJson(score).dump().c_str());
            const RunFolder run = RunFolder::around(scratch / "auto").value();
            for (const KeptClip& clip : readKeptClips(run.clipsFile())) {
                QVERIFY(clip.part == (clip.speaker == "s6" ? Part::Test : Part::Train));
            }
            QVERIFY(record["test"]["clips"] == 12 && heldOutScoresOf(scratch / "auto").tables.at(0).clips.size() == 60);
            QCOMPARE(predictClips({.model = {.source = scratch / "auto"}, .device = experiment.device},
                                  {scratch / "audio/low"})
                         .clips.size(),
                     24U);
        }
    }

    void aFoldsOwnLabelsHaveNoSayInItsModel() {
        const Scratch scratch;
        Experiment experiment = frozen(pitchExperiment(scratch));
        experiment.data.folds = "speaker";
        const Json before = search(experiment, scratch / "before");
        for (int clip = 0; clip < 12; clip += 3) {
            experiment.data.fixes.relabel["audio/low/" + std::to_string(clip) + ".wav"] = "high";
        }
        const Json after = search(experiment, scratch / "after");
        QVERIFY(after["folds"][0]["settings"] == before["folds"][0]["settings"]);
        QVERIFY(after["folds"][0]["loss"] == before["folds"][0]["loss"] &&
                after["folds"][1]["loss"] != before["folds"][1]["loss"]);
    }

    void randomLabelsScoreAtChanceHoweverMuchIsTried() {
        const Scratch scratch;
        Experiment experiment = frozen(pitchExperiment(scratch));
        double mean = 0;
        for (std::uint64_t seed = 0; seed < 6; ++seed) {
            for (std::size_t clip = 0; clip < 72; ++clip) {
                const std::string folder = std::array{"audio/low/", "audio/middle/", "audio/high/"}.at(clip % 3);
                experiment.data.fixes.relabel[folder + std::to_string(clip) + ".wav"] =
                    RandomKey(seed).with(clip).uniform() < 0.5 ? "low" : "high";
            }
            mean += searchScoreOf(search(experiment, scratch / std::to_string(seed))).value().mean / 6;
        }
        VERIFY_AT_MOST(std::abs(mean - 0.5), 0.07);
    }

    void aStoppedSearchHasAModelAndEndsTheSame() {
        const Scratch scratch;
        Experiment experiment = pitchExperiment(scratch);
        experiment.train.epochs = 2;
        const Json whole = search(experiment, scratch / "whole");
        VERIFY_CONTAINS(stagesOf(whole), "tuning layers; ");
        for (const std::string activity : {"Trying pooling", "Tuning layers in fold 3 of 5"}) {
            Watched watched;
            watched.react = [&](const Event&) {
                watched.control.stop =
                    watched.control.stop || watched.history.activity.value_or(Progress()).activity == activity;
            };
            VERIFY_CONTAINS(
                refusalOf([&] { searchModels(experiment, {}, scratch / "auto", watched.sink, watched.control); },
                          ErrorKind::Interrupted),
                "can be used");
            QCOMPARE(predictClips({.model = {.source = scratch / "auto"}, .device = experiment.device},
                                  {scratch / "audio/low"})
                         .clips.size(),
                     24U);
        }
        const Json resumed = search(experiment, scratch / "auto");
        QVERIFY(resumed["settings"] == whole["settings"] && stagesOf(resumed) == stagesOf(whole));
        QVERIFY(bytesOf(scratch / "auto" / searchScoresName) == bytesOf(scratch / "whole" / searchScoresName));
        VERIFY_CONTAINS(bytesOf(exportModel(scratch / "auto", scratch / "export").folder / "README.md"),
                        "The search that made it scored");
        QVERIFY(readRunEntry(RunFolder::around(scratch / "auto").value().root(), "").test.mean > 0.4);
        scratch.writeAudio("audio/low/0.wav", tone(500, 4000));
        VERIFY_CONTAINS(refusalOf([&] { search(experiment, scratch / "auto"); }), "has changed");
        experiment.train.seed = 5;
        VERIFY_CONTAINS(refusalOf([&] { search(experiment, scratch / "auto"); }), "another train.seed");
    }

    void tuningIsKeptOnlyWhereItWins() {
        const Scratch scratch;
        Experiment experiment = pitchExperiment(scratch);
        experiment.train = {.epochs = 2, .learningRate = 3, .precision = Precision::Fp32};
        const Json ruined = search(experiment, scratch / "ruined");
        QVERIFY(ruined["settings"]["train.epochs"] == 0 && ruined["leaderboard"].back()["won"] == false);
        // The top layer of this encoder has lost most of the pitch, and training brings it back.
        experiment.model = {
            .source = writeTinyModel(scratch, "poor", tinyConfig({{"hidden_size", 4}})), .freeze = {}, .taps = {"3"}};
        experiment.train = {.epochs = 25, .learningRate = 5e-3, .precision = Precision::Fp32};
        const Json tuned = search(experiment, scratch / "tuned");
        QVERIFY2(tuned["settings"]["train.epochs"] > 0, formatTable(leaderboardOf(tuned)).c_str());
        VERIFY_AT_MOST(searchScoreOf(search(frozen(experiment), scratch / "frozen")).value().mean -
                           searchScoreOf(tuned).value().mean,
                       -0.05);
    }

    void whatTheTimeOrTheModelRulesOutIsSkippedAndCanFollow() {
        const Scratch scratch;
        const Experiment experiment = frozen(pitchExperiment(scratch));
        const std::vector<std::string> encoders{scratch / "missing", experiment.model.source,
                                                writeTinyModel(scratch, "wide", tinyConfig({{"hidden_size", 32}}))};
        QCOMPARE(stagesOf(search(experiment, scratch / "auto", {0, encoders})),
                 std::string(
                     "layers; mixes of layers; pooling; trimming silence skipped; regularisation; layers skipped; "));
        VERIFY_CONTAINS(stagesOf(search(experiment, scratch / "auto", {10, encoders})),
                        "regularisation; layers; all that is left skipped; mixes");
        VERIFY_CONTAINS(refusalOf([&] { search(experiment, scratch / "audio"); }), "a folder to itself");
        VERIFY_CONTAINS(refusalOf([&] { Watched().train(experiment, scratch / "auto"); }), "holds a search");
        VERIFY_CONTAINS(refusalOf([&] { search(experiment, scratch / "none", {1, {encoders.front()}}); }), "missing");
        QVERIFY(!fs::exists(scratch / "none"));
        VERIFY_CONTAINS(refusalOf([&] { search(taskExperiment(scratch, "ctc"), scratch / "none"); }),
                        "classes, tags and numbers");
    }
};

HEADROOM_TEST(ModelSearchTest)
#include "model_search_test.moc"
