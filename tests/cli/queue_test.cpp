#include "analysis/workspace.h"
#include "cli_driver.h"
#include "jobs/run_queue.h"
#include "runs/folder_claim.h"
#include "support/test_main.h"
#include "support/watched_run.h"

#include <csignal>

using namespace headroom;
using namespace headroom::test;

/// Work in other processes.
class QueueTest : public QObject, CliDriver {
    Q_OBJECT

    static pid_t writerOf(const fs::path& run) {
        const std::string heartbeat = bytesOf(run / ".pulse");
        return std::stoi(heartbeat.substr(heartbeat.find(' ')));
    }

private Q_SLOTS:
    void aSweepSharesItsCacheAndContinuesAfterAFailure() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.model.freeze = {"cnn"};
        experiment.memory.cacheFolder = scratch / "cache";
        saveExperiment(scratch / "e.toml", experiment);
        const std::string runs = scratch / "runs";
        const auto sweep = [&](const char* varied) {
            return cli({"sweep", scratch / "e.toml", "--vary", varied, "--workspace", runs, "--later"});
        };
        VERIFY_CONTAINS(sweep("model.taps=1,9").json["error"]["message"], "model.taps");
        VERIFY_CONTAINS(sweep("train.learning_rate=1e-3,0,002").json["error"]["message"], "with a point");
        QCOMPARE(sweep("model.taps=1,3,2").status, 0);
        scratch.write("runs/e-sweep-1/taps=3", "in the way");
        auto [status, json] = cli({"queue", runs, "--run"});
        QVERIFY2(status == 1 && json["runs"].size() == 2 && json["items"].size() == 1, json.dump().c_str());
        VERIFY_CONTAINS(json["items"][0]["error"], "is a file");
        QCOMPARE(std::distance(fs::directory_iterator(scratch / "cache"), {}), 24); // A file for each clip.

        const std::string first = runs + "/e-sweep-1/taps=1";
        const Json compared = cli({"compare", first, runs + "/e-sweep-1/taps=2"}).json;
        QVERIFY(compared["differing_keys"] == Json{"model.taps"} && compared["paired"]["clips"] == 6);
        QVERIFY(cli({"queue", runs, "--retry"}).json["items"][0]["state"] == "waiting");
        QVERIFY(cli({"queue", runs, "--remove", "2"}).json["items"].empty());
        QCOMPARE(cli({"duplicate", first, scratch / "next.toml", "--set", "train.seed=4"}).status, 0);
        QVERIFY(loadExperiment(scratch / "next.toml").train.seed == 4 &&
                loadExperiment(scratch / "next.toml").model.taps.at(0) == "1");
        QCOMPARE(cli({"note", first, "kept"}).status, 0);
        QCOMPARE(cli({"trash", runs + "/e-sweep-1/taps=2"}).status, 0);
        QVERIFY(cli({"runs", runs}).json["runs"][0]["notes"] == "kept");
        QVERIFY(cli({"report", runs, "--out", scratch / "r.html"}).json["runs"] == 1);

        QCOMPARE(sweep("train.seed=1,2").status, 0);
        fs::copy(first, runs + "/e-sweep-2/seed=1", fs::copy_options::recursive | fs::copy_options::copy_symlinks);
        QCOMPARE(cli({"trash", runs + "/e-sweep-2"}).status, 0);
        QVERIFY(cli({"queue", runs}).json["items"].empty());
    }

    void theQueueOutlivesItsProcesses() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.train.epochs = 40;
        const RunQueue queue(scratch / "runs");
        const auto items = queue.addSweep(variantsOf(experiment, parseVariations({"train.seed=0,1"}), "."), "s");
        const fs::path run = queue.folderOf(items[0]);
        QProcess worker;
        launch(worker, {"queue", scratch / "runs", "--run"});
        QVERIFY(QTest::qWaitFor([&] { return fs::exists(run / "checkpoints/last"); }, patience));
        const pid_t writer = writerOf(run);
        kill(writer, SIGSTOP);
        const Result second = cli({"queue", scratch / "runs", "--run"});
        worker.kill();
        worker.waitForFinished(-1);
        VERIFY_CONTAINS(second.json["error"]["message"], "another process");
        QTRY_VERIFY(readRunEntry(run, "").state == RunState::Dead);
        QVERIFY(!queue.isWorking() && queue.items().size() == 2);

        QCOMPARE(cli({"queue", scratch / "runs", "--run"}).json["runs"].size(), 2U);
        Watched().train(experiment, scratch / "unbroken");
        QVERIFY(queue.items().empty() && lastWeights(run) == lastWeights(scratch / "unbroken"));
    }

    void aDetachedRunIsFollowedAndStopped() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.train.epochs = 3000;
        saveExperiment(scratch / "e.toml", experiment);
        const fs::path run = scratch / "run";
        QCOMPARE(cli({"train", scratch / "e.toml", "--out", run, "--detach", "--set", "model.taps=9"}).status, 2);
        QVERIFY(!fs::exists(run));
        QVERIFY(cli({"train", scratch / "e.toml", "--out", run, "--detach"}).json["status"] == "running");
        const auto atEnd = qScopeGuard([&] {
            requestStop(run);
            awaitRelease(run, {});
        });
        QProcess follower;
        launch(follower, {"follow", run});
        QVERIFY(QTest::qWaitFor([&] { return fs::exists(run / "checkpoints/last"); }, patience));
        VERIFY_CONTAINS(cli({"resume", run}).json["error"]["message"], "another process");
        QVERIFY(cli({"stop", run}).json["state"] == "stopped");
        const Result followed = finish(follower);
        QVERIFY(followed.status == 130 && followed.json["steps"] == readRunEntry(run, "").steps);

        QVERIFY(cli({"resume", run, "--detach"}).json["status"] == "running");
        kill(writerOf(run), SIGKILL);
        VERIFY_CONTAINS(cli({"follow", run}).json["error"]["message"], "is dead");
    }
};

HEADROOM_TEST(QueueTest)
#include "queue_test.moc"
