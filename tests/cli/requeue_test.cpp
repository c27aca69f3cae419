#include "base/random.h"
#include "base/system.h"
#include "cli_driver.h"
#include "runs/run_folder.h"
#include "support/test_main.h"
#include "support/watched_run.h"

#include <csignal>
#include <thread>

using namespace headroom;
using namespace headroom::test;

/// A job that a scheduler ends and starts again with the same command.
class RequeueTest : public QObject, CliDriver {
    Q_OBJECT

    static std::vector<std::int64_t> startsOf(const RunFolder& run) {
        std::vector<std::int64_t> steps;
        run.readEvents([&](const Event& event) {
            if (const auto* start = std::get_if<StartEvent>(&event)) {
                steps.push_back(start->step);
            }
        });
        return steps;
    }

    /// False if the process ends first.
    static bool await(QProcess& process, const std::function<bool()>& reached) {
        while (!reached()) {
            if (process.waitForFinished(0) || process.state() == QProcess::NotRunning) {
                return false;
            }
            std::this_thread::sleep_for(std::chrono::microseconds(100));
        }
        return true;
    }

private Q_SLOTS:
    void killedAtSeededMomentsItEndsAsAnUnbrokenRun_data() {
        QTest::addColumn<bool>("streams");
        QTest::newRow("on the device") << false;
        QTest::newRow("streamed from files") << true;
    }

    void killedAtSeededMomentsItEndsAsAnUnbrokenRun() {
        QFETCH(bool, streams);
        const std::int64_t kills = environment("HEADROOM_FULL") ? 50 : (streams ? 4 : 6);
        const Scratch scratch;
        Experiment experiment = toneExperiment(
            scratch, streams ? Json{{"num_hidden_layers", 8}, {"intermediate_size", 256}} : Json::object());
        experiment.model.freeze = {"cnn"};
        experiment.train.epochs = 8 * kills;
        experiment.memory = {.cache = CachePlace::Disk, .cacheFolder = scratch / "cache"};
        if (streams) {
            experiment.memory.strategy = Strategy::Smallest;
            experiment.memory.hostBudget = kibibyte;
        }
        const RunSummary unbroken = Watched().train(experiment, scratch / "unbroken");
        QCOMPARE(unbroken.filePeakBytes > 0, streams);
        experiment.checkpoint.steps = 2;
        saveExperiment(scratch / "e.toml", experiment);

        const RunFolder run(scratch / "run");
        const std::vector<std::string> command{"train", scratch / "e.toml", "--out", run.root(), "--resume-if-exists"};
        int whileSaving = 0;
        for (std::int64_t kill = 0; kill < kills; ++kill) {
            const auto saved = run.checkpointSteps();
            const std::size_t starts = startsOf(run).size();
            if (kill % 2 == 0) {
                fs::remove_all(scratch / "cache");
            }
            QProcess process;
            launch(process, command);
            // The first is killed as its folder appears.
            QVERIFY(await(process, [&] { return kill == 0 ? fs::exists(run.root()) : startsOf(run).size() > starts; }));
            std::this_thread::sleep_for(std::chrono::duration<double>(kill == 0 ? 0 : 0.1 * RandomKey(kill).uniform()));
            QVERIFY(kill % 3 != 1 || await(process, [&] { return fs::exists(run.checkpoints() / ".partial"); }));
            process.kill();
            process.waitForFinished(-1);
            QCOMPARE(process.exitStatus(), QProcess::CrashExit);
            whileSaving += fs::exists(run.checkpoints() / ".partial") ? 1 : 0;
            QVERIFY(kill == 0 || startsOf(run).back() == (saved.empty() ? 0 : *saved.rbegin()));
        }
        qInfo("%d of %ld kills came during a save.", whileSaving, kills);
        QVERIFY(whileSaving > 0 || !environment("HEADROOM_FULL"));
        const Json report = cli(command).json;
        QVERIFY(report["best_step"] == unbroken.bestStep && report["test"]["loss"] == unbroken.test.value().of("loss"));
        QVERIFY(lastWeights(run.root()) == lastWeights(scratch / "unbroken"));
        QVERIFY(bytesOf(run.scoresFile("validation")) == bytesOf(scratch / "unbroken/scores/validation.tsv"));
        QVERIFY(!fs::exists(run.checkpoints() / "damaged-1"));
    }

    void aSchedulersWarningSavesAndAnotherExperimentIsRefused() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.train.epochs = 100'000;
        saveExperiment(scratch / "e.toml", experiment);
        const RunFolder run(scratch / "run");
        std::vector<std::string> command{"train", scratch / "e.toml", "--out", run.root(), "--resume-if-exists"};
        QProcess process;
        launch(process, command);
        QVERIFY(await(process, [&] { return fs::exists(run.checkpoints() / "last"); }));
        kill(static_cast<pid_t>(process.processId()), SIGUSR1);
        const auto [status, json] = finish(process);
        QVERIFY(status == 130 && json["steps"] == *run.checkpointSteps().rbegin());
        command.insert(command.end(), {"--set", "data.test=0.2"});
        VERIFY_CONTAINS(cli(command).json["error"]["message"], "started with another data.test");
        command.back() = "train.seed=1";
        VERIFY_CONTAINS(cli(command).json["error"]["message"], "started with another train.seed");
    }
};

HEADROOM_TEST(RequeueTest)
#include "requeue_test.moc"
