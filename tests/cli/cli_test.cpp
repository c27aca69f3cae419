#include "experiment/experiment_file.h"
#include "support/fixtures.h"
#include "support/test_main.h"

#include <QProcess>
#include <csignal>

using namespace headroom;
using namespace headroom::test;

class CommandLineTest : public QObject {
    Q_OBJECT

    struct Result {
        int status;
        Json json;
    };

    static void launch(QProcess& process, const std::vector<std::string>& words) {
        QStringList arguments;
        for (const std::string& word : words) {
            arguments << QString::fromStdString(word);
        }
        process.start(QCoreApplication::applicationDirPath() + "/headroom-cli", arguments << "--json");
    }

    /// Throws unless standard output is one JSON value and nothing else.
    static Result finish(QProcess& process) {
        process.waitForFinished(-1);
        return {process.exitCode(), Json::parse(process.readAllStandardOutput().toStdString())};
    }

    static Result cli(const std::vector<std::string>& words, const QStringList& variables = {}) {
        QProcess process;
        process.setEnvironment(QProcess::systemEnvironment().filter(QRegularExpression("^(?!HEADROOM_TORCH=)")) +
                               variables);
        launch(process, words);
        return finish(process);
    }

    Scratch scratch_;
    fs::path experiment_ = scratch_ / "e.toml";

private Q_SLOTS:
    void initTestCase() { saveExperiment(experiment_, toneExperiment(scratch_)); }

    void inspectsWithoutLibTorch() {
        const QStringList noTorch{"HEADROOM_TORCH=/nowhere"};
        const auto [status, json] = cli({"inspect", scratch_ / "clips.csv"}, noTorch);
        QCOMPARE(status, 0);
        QVERIFY(json["clips"] == 24 && json["labels"]["low"] == 12 && json["groups"]["s4"] == 6);
        QVERIFY(json["sample_rates"]["16000"] == 24 && json["problems"].empty());
        VERIFY_CONTAINS(cli({"train", experiment_, "--out", scratch_ / "none"}, noTorch).json.dump(),
                        "set HEADROOM_TORCH");
    }

    void trainsPredictsAndExtracts() {
        const fs::path run = scratch_ / "run";
        const auto [status, json] = cli({"train", experiment_, "--out", run, "--set", "train.max_steps=4"});
        QCOMPARE(status, 0);
        QVERIFY(json["status"] == "finished" && json["steps"] == 4 && json["peak_bytes"] > 0 &&
                json["epochs"].size() == 2);
        QVERIFY(json["train_loss"] > 0 && json["test"]["loss"] > 0 &&
                json["validation"].contains("unweighted_accuracy"));
        QVERIFY(readJsonObject(run / "run.json")["status"] == "finished");
        const std::string clip = scratch_ / "audio/0.wav";
        QVERIFY(cli({"predict", run / "checkpoints/last", clip}).json["predictions"].size() == 1);
        QCOMPARE(cli({"features", run, scratch_ / "clips.csv", "--out", scratch_ / "clips.csv"}).status, 2);
        const Json prediction = cli({"predict", run, clip}).json["predictions"][0];
        QVERIFY(prediction["path"] == clip && prediction["scores"][prediction["label"].get<std::string>()] >= 0.5);
        QVERIFY(
            cli({"features", run, clip, clip, "--taps", "0,2", "--out", scratch_ / "f.safetensors"}).json["clips"] ==
            2);
    }

    void failuresHaveTheirStatusAndJson() {
        const fs::path out = scratch_ / "failed";
        for (const std::vector<std::string>& words :
             std::vector<std::vector<std::string>>{{"trian"},
                                                   {"train"},
                                                   {"inspect", scratch_ / "absent"},
                                                   {"predict", scratch_ / "model", scratch_ / "audio/0.wav"},
                                                   {"train", experiment_, "--out", out, "--set", "model.taps=9"}}) {
            const auto [status, json] = cli(words);
            QCOMPARE(status, 2);
            QVERIFY(json["error"]["kind"] == "bad_input");
        }
        QVERIFY(!fs::exists(out));
        const auto [status, json] = cli({"train", experiment_, "--out", out, "--set", "memory.budget=20KiB"});
        QCOMPARE(status, 3);
        QVERIFY(json["error"]["kind"] == "out_of_memory");
    }

    void anInterruptSavesTheRun() {
        const fs::path run = scratch_ / "interrupted";
        QProcess process;
        launch(process, {"train", experiment_, "--out", run, "--set", "train.epochs=100000"});
        QTRY_VERIFY_WITH_TIMEOUT(fs::exists(run / "checkpoints/last"), 120000);
        for (const int signal :
             {SIGPIPE, SIGINT, SIGTERM, SIGINT}) { // Neither a closed pipe nor an echo cuts it short.
            kill(static_cast<pid_t>(process.processId()), signal);
        }
        const auto [status, json] = finish(process);
        QCOMPARE(status, 130);
        QVERIFY(json["status"] == "stopped");
        QCOMPARE(fs::read_symlink(run / "checkpoints/last"), "step-" + json["steps"].dump());
    }

    void everyCommandHasExamples() {
        for (const std::string command : {"inspect", "features", "train", "resume", "predict", "demo", "keys"}) {
            VERIFY_CONTAINS(cli({command, "--help"}).json["help"], "Examples:\n  headroom-cli " + command);
        }
    }

    void theDemoLearnsWellAboveChance() {
        const auto [status, json] = cli({"demo", scratch_ / "demo"});
        QCOMPARE(status, 0);
        QVERIFY2(json["test"]["accuracy"] > 0.6, json.dump().c_str()); // Chance is 1 in 6.
        VERIFY_CONTAINS(bytesOf(scratch_ / "demo/runs/demo-1/events.jsonl"), "synthetic");
    }
};

HEADROOM_TEST(CommandLineTest)
#include "cli_test.moc"
