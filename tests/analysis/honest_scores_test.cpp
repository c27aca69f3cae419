#include "analysis/comparison.h"
#include "analysis/cross_validation.h"
#include "analysis/probe.h"
#include "analysis/run_report.h"
#include "runs/stored_caveats.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/jobs.h"

using namespace headroom;
using namespace headroom::test;

class HonestScoresTest : public QObject {
    Q_OBJECT

    static std::string kindsOf(const Caveats& caveats) {
        std::string kinds;
        for (const Caveat& caveat : caveats) {
            kinds += (kinds.empty() ? "" : " ") + caveat.kind;
        }
        return kinds;
    }

    static Experiment briefTones(const Scratch& scratch) {
        Experiment experiment = toneExperiment(scratch, {{"num_hidden_layers", 1}});
        experiment.train.epochs = 1;
        return experiment;
    }

    /// The same names, labels and lengths, with other noise.
    static void addNoisyTones(const Scratch& scratch) {
        for (std::size_t clip = 0; clip < 24; ++clip) {
            scratch.writeAudio("noisy/audio/" + std::to_string(clip) + ".wav",
                               tone(clip % 2 == 1 ? 3000 : 300, 3000 + clip * 5 % 12 * 900, 16000, clip + 100));
        }
        fs::copy(scratch / "clips.csv", scratch / "noisy/clips.csv");
    }

private Q_SLOTS:
    void caveatsGoWhereverTheScoreDoes() {
        const Scratch scratch;
        Experiment experiment = briefTones(scratch);
        const RunSummary sound = Watched().train(experiment, scratch / "sound");
        QCOMPARE(kindsOf(headlineCaveats(RunFolder(scratch / "sound"), sound)), "");
        QCOMPARE(kindsOf(heldOutScoresOf(scratch / "sound", "validation").caveats), "chose_checkpoint");
        QCOMPARE(kindsOf(heldOutScoresOf(scratch / "sound/scores/validation.tsv").caveats), "chose_checkpoint");

        experiment.data = {.sources = experiment.data.sources, .label = "pitch", .group = ""};
        const fs::path folder = scratch / "doubtful";
        const RunSummary doubtful = Watched().train(experiment, folder);
        QCOMPARE(kindsOf(headlineCaveats(RunFolder(folder), doubtful)), "no_speakers chose_checkpoint");
        QCOMPARE(kindsOf(probeLayers(experiment).caveats), "no_speakers");
        exportModel(folder, scratch / "export");
        std::vector<fs::path> shown{scratch / "export/README.md"};
        for (const char* name : {"r.html", "r.csv", "r.tex"}) {
            writeRunReport({readRunEntry(folder, "run")}, shown.emplace_back(scratch / name));
        }
        for (const fs::path& file : shown) {
            VERIFY_CONTAINS(bytesOf(file), "No speakers were set apart");
            VERIFY_CONTAINS(bytesOf(file), "chose the checkpoint");
        }
    }

    void aProbeScoresCopiesAsItScoresOneOfEach() {
        const Scratch scratch;
        Experiment experiment = briefTones(scratch);
        std::string rows;
        for (int clip = 0; clip < 24; ++clip) { // Labels that only memory could give.
            rows += "audio/" + std::to_string(clip) + (clip % 4 < 2 ? ".wav,a\n" : ".wav,b\n");
        }
        experiment.data = {.sources = {scratch.write("t.csv", "path,label\n" + rows)}};
        const double once = probeLayers(experiment).scoreOf(1).mean;
        scratch.write("t.csv", "path,label\n" + rows + rows);
        QCOMPARE(probeLayers(experiment).scoreOf(1).mean, once);
    }

    void evaluationLeavesOutTrainingClipsWhereverTheyAre() {
        const Scratch scratch;
        Experiment experiment = briefTones(scratch);
        Watched().train(experiment, scratch / "run");
        fs::rename(scratch / "audio", scratch / "moved");
        experiment.model = {.source = scratch / "run"};
        experiment.data = {
            .sources = {scratch.write("t.csv", "path,pitch,speaker\nmoved/0.wav,low,x\nmoved/12.wav,low,x\n"
                                               "moved/19.wav,high,s1\n")},
            .label = "pitch"};
        const Evaluation fair = evaluateModel(experiment, {}, {});
        QVERIFY(fair.scores.clips == 2 && fair.trainedClips == 1);
        QCOMPARE(kindsOf(fair.caveats), "chose_checkpoint shared_speakers");
        const Evaluation all = evaluateModel(experiment, {}, {}, {}, true);
        QVERIFY(all.scores.clips == 3 && all.caveats.at(0).kind == "trained_clips");
        scratch.write("t.csv", "path,pitch\nmoved/0.wav,low\n");
        VERIFY_CONTAINS(refusalOf([&] { evaluateModel(experiment, {}, {}); }), "--include-trained");
    }

    void aRunThatStartsFromAnotherSaysWhatThatOneTrainedOn() {
        const Scratch scratch;
        Experiment experiment = briefTones(scratch);
        Watched().train(experiment, scratch / "first");
        experiment.model = {.source = scratch / "first"};
        experiment.data.test = {{"s1"}};
        Watched().train(experiment, scratch / "second");
        QCOMPARE(kindsOf(heldOutScoresOf(scratch / "second").caveats), "trained_clips shared_speakers");
        fs::remove_all(scratch / "first");
        experiment.model = {.source = scratch / "second"};
        QCOMPARE(evaluateModel(experiment, {}, {}).caveats.at(0).kind, "training_unknown");
    }

    void aCorrectedSpeakerOrSplitIsNoFinishedRun() {
        const Scratch scratch;
        Experiment experiment = briefTones(scratch);
        const auto list = [&](const std::string& firstCells) {
            scratch.write("clips.csv",
                          "path,pitch,speaker,split\naudio/0.wav,low," + firstCells +
                              "\naudio/1.wav,high,a,train\naudio/2.wav,low,a,train\naudio/3.wav,high,b,dev\n");
        };
        experiment.data = {.sources = experiment.data.sources, .label = "pitch"};
        const Watched run;
        const auto again = [&] { run.trainOrResume(experiment, scratch / "run"); };
        list("a,train");
        again();
        list("b,train");
        VERIFY_CONTAINS(refusalOf(again), R"(it has "b", and had "a")");
        list("a,dev");
        VERIFY_CONTAINS(refusalOf(again), R"(it has "validation", and had "train")");
        VERIFY_CONTAINS(refusalOf([&] { resume(scratch / "run", "data.test=0.5"); }), "cannot change in mid-run");
    }

    void otherAudioOrAnotherModelIsNoFinishedRun() {
        const Scratch scratch;
        briefTones(scratch);
        addNoisyTones(scratch);
        scratch.write("other/config.json", tinyConfig({{"num_hidden_layers", 2}}).dump());
        for (const Verification verify : {Verification::Decode, Verification::Headers}) {
            Experiment clean = briefTones(scratch);
            clean.data.verify = verify;
            Experiment noisy = clean;
            noisy.data.sources = {scratch / "noisy/clips.csv"};
            Experiment other = clean;
            other.model.source = scratch / "other/config.json";
            const Watched run;
            const fs::path folder = scratch / (verify == Verification::Decode ? "decoded" : "headers");
            const auto again = [&](const Experiment& own) { return run.trainOrResume(own, folder); };
            again(clean);
            VERIFY_CONTAINS(refusalOf([&] { again(noisy); }), "0.wav: its audio is not the same");
            VERIFY_CONTAINS(refusalOf([&] { again(other); }), "other weights or another config");
            QVERIFY(again(clean).status == RunStatus::Finished);
        }
    }

    void fourSpeakersMakeFourFoldsWhichKeepTheirData() {
        const Scratch scratch;
        const Experiment clean = briefTones(scratch);
        const Watched run;
        const auto validate = [&](const Experiment& own) {
            return crossValidate(own, {}, scratch / "cv", run.sink, run.control);
        };
        const Json record = validate(clean);
        QVERIFY(record["folds"].size() == 4 && record["caveats"] == Json::array());
        const std::string stored = bytesOf(scratch / "cv/experiment.toml");
        addNoisyTones(scratch);
        Experiment changed = clean;
        changed.data.sources = {scratch / "noisy/clips.csv"};
        VERIFY_CONTAINS(refusalOf([&] { validate(changed); }), "its audio is not the same");
        changed = clean;
        changed.model.source = scratch.write("other/config.json", tinyConfig().dump());
        VERIFY_CONTAINS(refusalOf([&] { validate(changed); }), "other weights");
        QCOMPARE(bytesOf(scratch / "cv/experiment.toml"), stored);
    }

    void aCrossValidationWritesNothingIntoAFolderThatTookItsName() {
        const Scratch scratch;
        Watched run;
        run.react = [&](const Event& event) {
            if (const auto* step = std::get_if<StepEvent>(&event); step != nullptr && step->step == 1) {
                fs::remove_all(scratch / "cv");
                fs::create_directory(scratch / "cv");
            }
        };
        QVERIFY_THROWS_EXCEPTION(Error, crossValidate(briefTones(scratch), {}, scratch / "cv", run.sink, run.control));
        QVERIFY(fs::is_empty(scratch / "cv"));
    }
};

HEADROOM_TEST(HonestScoresTest)
#include "honest_scores_test.moc"
