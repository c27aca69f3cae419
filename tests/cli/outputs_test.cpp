#include "cli/cli_driver.h"
#include "support/test_main.h"
#include "support/watched_run.h"

using namespace headroom;
using namespace headroom::test;

class OutputsTest : public QObject, CliDriver {
    Q_OBJECT

    Scratch scratch_;
    std::string experiment_ = scratch_ / "e.toml";
    std::string run_ = scratch_ / "my run";

private Q_SLOTS:
    void initTestCase() {
        saveExperiment(experiment_, toneExperiment(scratch_));
        std::string table = bytesOf(scratch_ / "clips.csv");
        for (std::size_t at = 0; (at = table.find(",high,")) != std::string::npos;) {
            table.replace(at, 6, ",<b>,");
        }
        scratch_.write("clips.csv", table);
        QCOMPARE(Watched().train(loadExperiment(experiment_), run_).status, RunStatus::Finished);
    }

    void noneGoesOverAnInput() {
        const std::string table = scratch_ / "clips.csv";
        const std::string model = scratch_ / "model/config.json";
        fs::create_directory_symlink(scratch_ / "audio", scratch_ / "link");
        const std::string clip = scratch_ / "link/23.wav";
        const std::vector<std::vector<std::string>> commands{
            {"split", experiment_, "--out", clip},
            {"split", experiment_, "--out", experiment_},
            {"evaluate", run_, table, "--out", clip},
            {"evaluate", run_, table, "--out", table},
            {"features", model, table, "--out", clip},
            {"features", model, table, "--out", model},
            {"profile", experiment_, "--out", clip},
            {"sbatch", experiment_, "--out", table},
            {"inspect", experiment_, "--clip", "1.wav", "--wav", clip}};
        for (std::vector<std::string> words : commands) {
            const std::string file = words.back();
            const std::string before = bytesOf(file);
            words.emplace_back("--force");
            VERIFY_CONTAINS(cli(words).json["error"]["message"], "is read from this file");
            QVERIFY(bytesOf(file) == before);
        }
    }

    void aClipAndADuplicateFollowTheRule() {
        for (std::vector<std::string> words :
             {std::vector<std::string>{"inspect", experiment_, "--clip", "1.wav", "--wav", scratch_ / "heard.wav"},
              std::vector<std::string>{"duplicate", run_, scratch_ / "next.toml"}}) {
            const std::string file = words.back();
            QVERIFY(cli(words).status == 0 && cli(words).status == 0);
            scratch_.write(file, "edited");
            QVERIFY(cli(words).status == 2 && bytesOf(file) == "edited");
            words.emplace_back("--force");
            QVERIFY(cli(words).status == 0 && bytesOf(file) != "edited");
            words[words.size() - 2] = run_ + "/checkpoints/" + fs::path(file).filename().string();
            VERIFY_CONTAINS(cli(words).json["error"]["message"], "the files of the run");
        }
    }

    void aReportHoldsNoAbsolutePath() {
        const Scratch elsewhere;
        fs::create_directories(elsewhere / "a/b");
        const std::string root = (scratch_ / "").parent_path();
        for (const fs::path& report : {scratch_ / "my run/r.html", elsewhere / "a/b/r.html"}) {
            QCOMPARE(cli({"report", run_, run_, "--out", report}).status, 0);
            QVERIFY(bytesOf(report).find(root) == std::string::npos);
            VERIFY_CONTAINS(bytesOf(report), "model/config.json<");
        }
        VERIFY_CONTAINS(bytesOf(scratch_ / "my run/r.html"), ">../model/config.json<");
    }

    void aModelCardShowsALabelAsText() {
        QCOMPARE(cli({"export", run_, scratch_ / "exported"}).status, 0);
        const std::string gpu = bytesOf(scratch_ / "exported/README.md");
        VERIFY_CONTAINS(gpu, R"(\<b\>)");
        QVERIFY(gpu.find("<b>") == std::string::npos);
    }

    void aHintToResumeIsACommand() {
        const std::string stopped = scratch_ / "stopped run";
        Watched run;
        run.react = [&](const Event&) { run.control.stop = run.history.stepsDone() == 1; };
        run.train(loadExperiment(experiment_), stopped);
        QProcess follower;
        follower.start(QCoreApplication::applicationDirPath() + "/headroom-cli",
                       {"follow", QString::fromStdString(stopped)});
        QVERIFY(follower.waitForFinished(-1));
        const std::string hint = "headroom-cli resume '" + stopped + "'";
        VERIFY_CONTAINS(follower.readAllStandardOutput().toStdString(), hint);
    }
};

HEADROOM_TEST(OutputsTest)
#include "outputs_test.moc"
