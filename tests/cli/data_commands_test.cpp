#include "cli_driver.h"
#include "experiment/experiment_file.h"
#include "support/fixtures.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

class DataCommandsTest : public QObject, CliDriver {
    Q_OBJECT

    std::unique_ptr<Scratch> scratch_;
    fs::path experiment_;

private Q_SLOTS:
    void init() {
        scratch_ = std::make_unique<Scratch>();
        experiment_ = *scratch_ / "e.toml";
        saveExperiment(experiment_, toneExperiment(*scratch_));
        scratch_->writeAudio("audio/1.wav", std::vector<float>(5000));
        fs::remove(*scratch_ / "audio/2.wav");
    }

    void inspectsRowsAClipAndALimit() {
        const Json all = cli({"inspect", experiment_}).json;
        QVERIFY(all["clips"] == 24 && all["usable_clips"] == 23 && all["labels_by_group"]["s1"]["low"] == 2);
        QVERIFY(all["problems"][0]["kind"] == "missing" && all["problems"][1]["kind"] == "silent");
        VERIFY_CONTAINS(all["problems"][0]["message"], "clips.csv:4");
        const Json& longest = all["longest_clips"];
        QVERIFY(longest.size() == 3 && longest[0]["seconds"] == all["longest_seconds"]);
        QVERIFY(longest[0]["seconds"] >= longest[1]["seconds"] && longest[1]["seconds"] >= longest[2]["seconds"]);
        const Json rows = cli({"inspect", experiment_, "--where", "split = test; pitch = high", "--sort", "seconds",
                               "--descending", "--rows", "1"})
                              .json;
        QVERIFY(rows["matching_rows"] == 3 && rows["rows"].size() == 1 && rows["rows"][0]["name"] == "audio/19.wav");
        QVERIFY(cli({"inspect", experiment_, "--finding", "silent"}).json["rows"][0]["file"] == "1.wav");
        const Json clip = cli({"inspect", experiment_, "--clip", "1.wav", "--wav", *scratch_ / "x.wav"}).json["clip"];
        QVERIFY(clip["model_frames"] == 15 && clip["activation_bytes"] > 0 && clip["flaws"].size() == 1);
        QCOMPARE(readAudioHeader(*scratch_ / "x.wav").frames, 5000);
        const Json limit = cli({"inspect", experiment_, "--max-seconds", "0.7"}).json["length_limit"];
        QVERIFY(limit["longer_clips"] == 3 && limit["labels"]["high"]["longer_clips"] == 2);
        QVERIFY(limit["saves_plain_bytes"] > 0);
        QCOMPARE(cli({"inspect", scratch_->write("a.m4a", "    ftyp")}).status, 2);
    }

    void storesFixesAndUndoesThem() {
        const Experiment before = loadExperiment(experiment_);
        QCOMPARE(cli({"train", experiment_, "--out", *scratch_ / "refused"}).status, 2);
        QCOMPARE(cli({"fix", experiment_, "missing", "slient"}).status, 2);
        QVERIFY(loadExperiment(experiment_) == before);
        const Json fixed =
            cli({"fix", experiment_, "missing", "silent", "--merge", "low=deep", "--relabel", "3.wav=deep"}).json;
        QVERIFY(fixed["problems"].empty() && fixed["stored"].size() == 4);
        const Json after = cli({"inspect", experiment_}).json;
        QVERIFY(after["left_out"]["excluded"] == 2 && after["labels"] == (Json{{"deep", 12}, {"high", 10}}));
        QCOMPARE(cli({"train", experiment_, "--out", *scratch_ / "run", "--set", "train.max_steps=1"}).status, 0);
        VERIFY_CONTAINS(cli({"predict", *scratch_ / "run", *scratch_ / "audio/0.wav"}).json.dump(), "\"deep\":");
        QVERIFY(cli({"fix", experiment_, "--undo", "silent"}).json["problems"][0]["kind"] == "silent");
        QCOMPARE(cli({"fix", experiment_, "--undo", "all"}).status, 0);
        QVERIFY(loadExperiment(experiment_) == before);
    }

    void findsMovedFiles() {
        fs::create_directories(*scratch_ / "disk/set");
        fs::rename(*scratch_ / "audio", *scratch_ / "disk/set/sound");
        QCOMPARE(cli({"fix", experiment_, "--find-under", *scratch_ / "disk"}).status, 0);
        QVERIFY(cli({"inspect", experiment_}).json["usable_clips"] == 23);
    }

    void exportsFolds() {
        const fs::path out = *scratch_ / "split.csv";
        const Json split = cli({"split", *scratch_ / "clips.csv", "--set", "data.folds=speaker", "--set",
                                "data.fold=s2", "--out", out})
                               .json;
        QVERIFY(split["folds"].size() == 4 && split["split"]["test"]["groups"] == (Json{{"s2", 6}}));
        QVERIFY(cli({"split", out}).json["split"] == split["split"]);
        QVERIFY(cli({"split", out, "--set", "data.folds=fold"}).json["folds"][3]["clips"] == 6);
    }
};

HEADROOM_TEST(DataCommandsTest)
#include "data_commands_test.moc"
