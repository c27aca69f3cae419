#include "cli_driver.h"
#include "experiment/experiment_file.h"
#include "support/fixtures.h"
#include "support/logs.h"
#include "support/test_main.h"

#include <csignal>

using namespace headroom;
using namespace headroom::test;

class CommandLineTest : public QObject, CliDriver {
    Q_OBJECT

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

    void plansWithoutLibTorchDataOrAGpu() {
        const QStringList noTorch{"HEADROOM_TORCH=/nowhere"};
        const auto [status, json] = cli({"plan", experiment_, "--set", "memory.budget=20KiB"}, noTorch);
        QCOMPARE(status, 0);
        QVERIFY(json["fits"] == false && json["smallest_budget_bytes"] > 20480 && json["disk_bytes"] > 0);
        const Json stated =
            cli({"plan", "--model", scratch_ / "model", "--clips", "32 clips of 25 s", "--card", "T4"}, noTorch).json;
        QVERIFY(stated["fits"] == true && stated["batch"] == 32 && stated["device"]["precision"] == "fp16");
        QVERIFY(stated["plain_peak_bytes"] > stated["peak_bytes"] && stated["remedies"][1]["saves_bytes"] > 0);
        QVERIFY(cli({"plan", experiment_, "--set", "device.use=cuda:7"}, noTorch).json["device"]["context_bytes"] > 0);
        VERIFY_CONTAINS(cli({"plan", "--clips", "1x1s"}).json["error"]["message"], "no model to plan for");
    }

    void aProfileMeasuresWhatThePlanForecasts() {
        const std::string steps = "train.max_steps=5";
        const Json plan = cli({"plan", experiment_, "--set", steps, "--trial"}).json;
        const Json profile = cli({"profile", experiment_, "--set", steps, "--steps", "9"}).json;
        QVERIFY(profile["planned_peak_bytes"] == plan["peak_bytes"] && profile["steps"] == 9);
        QVERIFY(plan["time"]["seconds"] > 5 * plan["time"]["seconds_per_step"].get<double>());
        for (const Json& report : {plan, profile}) {
            std::int64_t total = 0;
            for (const char* part : {"weights", "gradients", "optimizer", "activations", "workspace"}) {
                total += report["parts"][part].get<std::int64_t>();
            }
            QCOMPARE(total, report["peak_bytes"].get<std::int64_t>());
        }
        QVERIFY(profile["layers"].size() == 7 && profile["phases"].size() == 5);
        QVERIFY(profile["layers"][0]["name"] == "CNN");
        VERIFY_AT_MOST(
            std::abs(profile["layers"][0]["bytes"].get<double>() / plan["layers"][0]["bytes"].get<double>() - 1), 0.03);
    }

    void diagnosesAFileOrAPipeWithoutLibTorch() {
        const std::string log = newMessage({4, 16, 7, 13, 1.5});
        const auto [status, json] = cli({"doctor", scratch_.write("a.log", log)}, {"HEADROOM_TORCH=/nowhere"});
        QVERIFY(status == 0 && json["cause"] == "fragmentation" && json["figures"]["device"] == 2);
        QVERIFY(json["evidence"][0].is_string() && json["remedies"][0].is_string());
        QProcess piped;
        launch(piped, {"doctor", "-"});
        piped.write(log.c_str());
        piped.closeWriteChannel();
        QVERIFY(finish(piped).json == json);
        QCOMPARE(cli({"doctor", scratch_ / "absent.log"}).status, 2);
        VERIFY_CONTAINS(cli({"doctor", scratch_ / "audio"}).json["error"]["message"], "is not a run");
    }

    void showsAndComparesProfilesOfTheWorstBatch() {
        const fs::path lean = scratch_ / "lean.jsonl";
        const fs::path plain = scratch_ / "plain.jsonl";
        const Json profile = cli({"profile", experiment_, "--out", lean}).json;
        QVERIFY(profile["peak_bytes"] == cli({"train", experiment_, "--out", scratch_ / "whole"}).json["peak_bytes"]);
        QVERIFY(cli({"memory", scratch_ / "whole"}).json["moment"]["step"] == profile["worst_step"]);
        QVERIFY(cli({"doctor", scratch_ / "whole"}).json["cause"] == "unknown");
        const Json other = cli({"profile", experiment_, "--out", plain, "--set", "memory.strategy=plain"}).json;
        const Json peaks = cli({"memory", lean, "--compare", plain}).json["comparison"][0];
        QVERIFY(peaks["first"] == profile["peak_bytes"] && peaks["second"] == other["peak_bytes"]);

        const Json step = cli({"memory", lean, "--step", "2", "--since", "0", "--csv", scratch_ / "m.csv", "--perfetto",
                               scratch_ / "m.json"})
                              .json;
        QVERIFY(step["course"].size() > 10 && step["difference"]["allocation.all.current"] > 0 &&
                !step["moment"]["clips"].empty());
        QCOMPARE(std::ranges::count(bytesOf(scratch_ / "m.csv"), '\n'), std::ssize(step["course"]) + 1);
        QVERIFY(Json::parse(bytesOf(scratch_ / "m.json"))["traceEvents"].size() > 50);
        VERIFY_CONTAINS(cli({"memory", lean, "--step", "3"}).json["error"]["message"], "has no step 3. Its last is 2");
        QCOMPARE(cli({"memory", lean, "--csv", scratch_ / "m.csv"}).status, 0);
        VERIFY_CONTAINS(cli({"memory", lean, "--csv", scratch_ / "clips.csv"}).json["error"]["message"], "add --force");
        scratch_.write("m.csv", bytesOf(scratch_ / "m.csv") + "my note\n");
        QCOMPARE(cli({"memory", lean, "--csv", scratch_ / "m.csv"}).status, 2);
        QCOMPARE(cli({"memory", lean, "--csv", scratch_ / "m.csv", "--force"}).status, 0);

        const auto [status, failed] = cli({"profile", experiment_, "--out", plain, "--set", "memory.strategy=plain",
                                           "--set", "memory.budget=1.5MiB"});
        QVERIFY(status == 3 && failed["error"]["kind"] == "out_of_memory" &&
                failed["reports"][0]["cause"] == "too-large");
        QVERIFY(cli({"memory", plain}).json["failures"] == 1);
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
        QCOMPARE(cli({"features", run, scratch_ / "clips.csv", "--out", scratch_ / "clips.csv", "--force"}).status, 2);
        QCOMPARE(cli({"features", run, scratch_ / "clips.csv", "--out", scratch_ / "audio/1.wav", "--force"}).status,
                 2);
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
        QCOMPARE(cli({"profile", experiment_, "--set", "memory.budget=20KiB"}).status, 3);
        QVERIFY(json["error"]["kind"] == "out_of_memory");
    }

    void anInterruptSavesTheRun() {
        const fs::path run = scratch_ / "interrupted";
        QProcess process;
        launch(process, {"train", experiment_, "--out", run, "--set", "train.epochs=100000"});
        QTRY_VERIFY(fs::exists(run / "checkpoints/last"));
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
        for (const std::string command : {"inspect", "plan", "profile", "memory", "doctor", "features", "train",
                                          "resume", "predict", "demo", "keys"}) {
            VERIFY_CONTAINS(cli({command, "--help"}).json["help"], "Examples:\n  headroom-cli " + command);
        }
    }

    void theDemoLearnsWellAboveChance() {
        const auto [status, json] = cli({"demo", scratch_ / "demo"});
        QCOMPARE(status, 0);
        QVERIFY2(json["test"]["accuracy"] > 0.6, json.dump().c_str()); // Chance is 1 in 6.
        VERIFY_CONTAINS(bytesOf(scratch_ / "demo/runs/demo-1/events.jsonl"), "synthetic");
    }

    void everyOutputSparesAnEditedFileAndWeights() {
        const std::string run = scratch_ / "a run";
        QCOMPARE(cli({"train", experiment_, "--out", run, "--set", "train.max_steps=1"}).status, 0);
        const std::map<std::string, std::vector<std::string>> commands{
            {"o.tsv", {"split", experiment_}},
            {"o.sbatch", {"sbatch", experiment_}},
            {"o.html", {"report", run}},
            {"o.jsonl", {"profile", experiment_}},
            {"o.csv", {"evaluate", run, experiment_}},
            {"o.features", {"features", run, scratch_ / "audio/1.wav"}}};
        for (const auto& [name, command] : commands) {
            const auto statusOf = [&words = command](const fs::path& out, const char* flag = nullptr) {
                std::vector<std::string> all = words;
                all.insert(all.end(), {"--out", out});
                if (flag != nullptr) {
                    all.emplace_back(flag);
                }
                return cli(all).status;
            };
            QCOMPARE(statusOf(scratch_ / name), 0);
            QCOMPARE(statusOf(scratch_ / name), 0);
            const std::string edited = bytesOf(scratch_ / name) + "\n";
            QCOMPARE(statusOf(scratch_.write(name, edited)), 2);
            QCOMPARE(bytesOf(scratch_ / name), edited);
            QCOMPARE(statusOf(scratch_ / name, "--force"), 0);
            QCOMPARE(statusOf(run + "/scores/validation.tsv", "--force"), 2);
            QCOMPARE(statusOf(scratch_.write("w.safetensors", "weights"), "--force"), 2);
        }
    }

    void trashSparesAnotherProgramsRun() {
        scratch_.write("foreign/one/run.json", R"({"format_version": 1})");
        for (const char* folder : {"foreign", "foreign/one"}) {
            QCOMPARE(cli({"trash", scratch_ / folder}).status, 2);
        }
        QVERIFY(fs::exists(scratch_ / "foreign/one/run.json"));
    }

    void refusesAKeyOfEndlessParts() {
        std::string key = "a";
        while (key.size() < 400'000) {
            key += ".a";
        }
        VERIFY_CONTAINS(cli({"plan", scratch_.write("deep.toml", "\n" + key + " = 1")}).json["error"]["message"],
                        "deep.toml:2: this key has far too many parts");
    }
};

HEADROOM_TEST(CommandLineTest)
#include "cli_test.moc"
