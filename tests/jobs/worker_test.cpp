#include "cli/cli_driver.h"
#include "jobs/worker_process.h"
#include "runs/event_json.h"
#include "runs/folder_claim.h"
#include "support/predicted.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "support/workers.h"
#include "worker/jobs.h"

#include <sys/socket.h>

#include <csignal>
#include <future>
#include <random>

using namespace headroom;
using namespace headroom::test;

class WorkerTest : public QObject, CliDriver {
    Q_OBJECT

    static Experiment endless(const Scratch& scratch) {
        Experiment experiment = toneExperiment(scratch);
        experiment.train.epochs = 100'000;
        return experiment;
    }

private Q_SLOTS:
    /// Names need not be UTF-8, and numbers need not be finite.
    void anyValuesCrossTheSocketUnchanged() {
        std::array<int, 2> ends{};
        QCOMPARE(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
        WorkerSocket one(ends[0]);
        WorkerSocket other(ends[1]);
        std::mt19937_64 draw(20);
        for (int turn = 0; turn < 50; ++turn) {
            Experiment experiment;
            experiment.notes.resize(draw() % 1'000'000);
            std::ranges::generate(experiment.notes, [&] { return static_cast<char>(draw()); });
            experiment.data.keptClips = experiment.notes.substr(0, 40);
            experiment.data.fixes.exclude["silent"].resize(draw() % 9, "a.wav");
            experiment.train.learningRate = turn == 0 ? HUGE_VAL : std::ldexp(static_cast<double>(draw()), -70);
            experiment.train.epochs = turn % 2 == 0 ? std::nullopt : std::optional<std::int64_t>(turn);
            const std::jthread sender([&] { one.send(ToWorker(JobStart{RateRequest{experiment}})); });
            const auto heard = other.receive<ToWorker>();
            QVERIFY(std::get<RateRequest>(std::get<JobStart>(heard.value()).request).experiment == experiment);
        }
        one.hangUp();
        QVERIFY(!other.receive<ToWorker>());
    }

    void aJobGivesWhatItsFunctionDoes() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        Watched here;
        Watched there;
        here.train(experiment, scratch / "here");
        const RunSummary summary = there.trainInWorker(experiment, scratch / "there");
        QCOMPARE(lastWeights(scratch / "there"), lastWeights(scratch / "here"));
        QVERIFY(toJson(summary.test.value()) == toJson(here.history.end.value().test.value()));
        QCOMPARE(there.history.steps.size(), here.history.steps.size());
        QVERIFY(!there.history.timeline.isEmpty());

        experiment.model.source = scratch / "there";
        const std::vector<std::string> audio{scratch / "audio/0.wav"};
        Predicted sent;
        runJob(PredictRequest{experiment, audio}, Monitor(), [&](const PredictionPart& part) { sent.add(part); });
        QVERIFY(sent.clips.at(0).scores == predictClips(experiment, audio).clips.at(0).scores);
        VERIFY_CONTAINS(refusalOf([&] {
                            runJob(PredictRequest{experiment, {"absent.wav"}}, Monitor());
                        }),
                        "absent.wav");
    }

    void aPauseAndAStopReachTheWorker() {
        const Scratch scratch;
        Watched run;
        run.react = [&](const Event&) {
            run.control.pause = run.history.stepsDone() >= 2;
            run.control.stop = run.control.stop || run.history.paused;
        };
        const RunSummary summary = run.trainInWorker(endless(scratch), scratch / "run");
        QCOMPARE(summary.status, RunStatus::Stopped);
        QVERIFY(RunFolder(scratch / "run").checkpointSteps().contains(summary.steps));
    }

    void aKilledWorkerIsNamedAsTheCause() {
        const Scratch scratch;
        Watched run;
        run.react = [&](const Event& event) {
            if (const auto writer = claimantOf(scratch / "run");
                writer && std::holds_alternative<CheckpointEvent>(event)) {
                ::kill(static_cast<pid_t>(writer->process), SIGKILL);
            }
        };
        try {
            run.trainInWorker(endless(scratch), scratch / "run");
            QFAIL("It ended well.");
        } catch (const Error& error) {
            VERIFY_CONTAINS(error.what(), "was ended by signal 9, as when RAM runs out. Resume the run");
        }
        QVERIFY(!claimantOf(scratch / "run"));
    }

    void aFrozenWorkerCanBeKilledAndOtherJobsWaitTheirTurn() {
        const Scratch scratch;
        const Experiment experiment = endless(scratch);
        Watched run;
        auto training = std::async(
            [&] { return refusalOf([&] { run.trainInWorker(experiment, scratch / "run"); }, ErrorKind::Interrupted); });
        const auto end = qScopeGuard([&] { run.control.kill = true; });
        QTRY_VERIFY(fs::exists(scratch / "run/checkpoints/last"));
        ::kill(static_cast<pid_t>(claimantOf(scratch / "run").value().process), SIGSTOP);
        run.control.stop = true;
        const Monitor waiting{[&](const Progress& progress) {
            run.control.kill = run.control.kill || progress.activity == "Waiting for another job";
        }};
        QCOMPARE(runJob(ProfileRequest{experiment}, waiting).steps, defaultProfileSteps);
        QVERIFY(run.control.kill);
        QCOMPARE(training.get(), stoppedOnRequest().message);
    }

    void theTerminalReportsOnARunWhoseWorkerDied() {
        const Scratch scratch;
        saveExperiment(scratch / "e.toml", endless(scratch));
        QProcess process;
        launch(process, {"train", scratch / "e.toml", "--out", scratch / "run"});
        QTRY_VERIFY(fs::exists(scratch / "run/checkpoints/last"));
        ::kill(static_cast<pid_t>(claimantOf(scratch / "run").value().process), SIGKILL);
        const Result result = finish(process);
        QVERIFY(result.status == 1 && result.json["run"] == (scratch / "run").string() && result.json["steps"] > 0);
        VERIFY_CONTAINS(result.json["error"]["message"], "signal 9");
    }

    void closedStandardStreamsDoNotEndARun() {
        const Scratch scratch;
        saveExperiment(scratch / "e.toml", toneExperiment(scratch));
        QCOMPARE(QProcess::execute("sh", {"-c", R"("$0" train "$1" --out "$2" <&- 2>&- >/dev/null)",
                                          QCoreApplication::applicationDirPath() + "/headroom-cli",
                                          (scratch / "e.toml").c_str(), (scratch / "run").c_str()}),
                 0);
    }

    void onlyTheWorkerHasLibTorchAndItEndsWithItsParent() {
        const Scratch scratch;
        saveExperiment(scratch / "e.toml", endless(scratch));
        const std::string mark = "MARK=" + (scratch / "").string();
        QProcess process;
        process.setEnvironment(QProcess::systemEnvironment() << mark.c_str());
        launch(process, {"train", scratch / "e.toml", "--out", scratch / "run"});
        QTRY_VERIFY(fs::exists(scratch / "run/checkpoints/last"));
        const auto hasLibTorch = [](std::int64_t id) {
            return bytesOf("/proc/" + std::to_string(id) + "/maps").find("libtorch") != std::string::npos;
        };
        QVERIFY(hasLibTorch(workersNamed("train", mark).at(0)) && !hasLibTorch(process.processId()));
        process.kill();
        QTRY_VERIFY(workersNamed("train", mark).empty());
    }
};

HEADROOM_TEST(WorkerTest)
#include "worker_test.moc"
