#include "base/random.h"
#include "cli/cli_driver.h"
#include "engine/device/cpu.h"
#include "engine/distributed/rendezvous/rendezvous.h"
#include "support/ranks.h"
#include "support/test_main.h"

#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/graph_task.h>

using namespace headroom;
using namespace headroom::test;

/// This process is one of two ranks, and its allocations fail.
class StarvedRankTest : public QObject, CliDriver {
    Q_OBJECT

    /// Returns what rank 0 recorded.
    static RunHistory trainAs(int rank, const Experiment& experiment, const Scratch& scratch,
                              const std::function<bool()>& veto) {
        const TwoRanks launcher;
        fs::remove_all(scratch / "run");
        saveExperiment(scratch / "e.toml", experiment);
        QProcess other;
        other.setEnvironment(QProcess::systemEnvironment() + launcher.variables(1 - rank));
        other.setStandardErrorFile(QProcess::nullDevice());
        launch(other, {"train", scratch / "e.toml", "--out", scratch / "run"});
        const Watched run;
        setAllocationVeto(veto);
        if (rank == 0) {
            trainRun({experiment, scratch / "run", TrainRequest::Mode::New, launcher.place(0)}, run.sink, run.control);
        } else {
            followRankZero(launcher.place(1), experiment, run.control);
        }
        setAllocationVeto({});
        other.waitForFinished(-1);
        RunHistory history;
        RunFolder(scratch / "run").readEvents([&](const Event& event) { history.add(event); });
        return history;
    }

private Q_SLOTS:
    void cleanup() { setAllocationVeto({}); }

    void allRepeatAStepAndEndAsOneProcess_data() {
        QTest::addColumn<bool>("piped");
        QTest::addColumn<int>("rank");
        QTest::addColumn<bool>("streams");
        QTest::newRow("a replica that falls back on streaming") << false << 1 << true;
        QTest::newRow("the first replica") << false << 0 << false;
        QTest::newRow("the second replica") << false << 1 << false;
        QTest::newRow("the first stage") << true << 0 << false;
        QTest::newRow("the last stage") << true << 1 << false;
    }

    void allRepeatAStepAndEndAsOneProcess() {
        QFETCH(bool, piped);
        QFETCH(int, rank);
        QFETCH(bool, streams);
        const Scratch scratch;
        Experiment experiment = taskExperiment(
            scratch, piped == (rank == 0) ? "classify" : "pretrain",
            streams ? Json{{"intermediate_size", 1024}, {"num_hidden_layers", 5}, {"initializer_range", 0.02}}
                    : Json::object());
        experiment.train.learningRate = 1e-5;
        experiment.train.epochs = 10;
        Watched().train(experiment, scratch / "alone");
        experiment.device.parallel = piped ? Parallelism::Pipeline : Parallelism::Data;
        if (streams) {
            const Job job = describeJob(experiment);
            const Forecast forecast = forecastOn(workloadOf(job), expectedDevices(onRanks(experiment, 2)));
            experiment.memory.budget = forecast.residentBudget + forecast.residentBudget / 50;
        }
        // Failures are far enough apart for a step to get through. In turn they fall in a backward pass, in a forward
        // one, and anywhere.
        std::size_t failures = 0;
        std::uint64_t count = 0;
        std::uint64_t next = 1500;
        const RunHistory history = trainAs(rank, experiment, scratch, [&] {
            const bool inBackward = torch::autograd::get_current_graph_task_id() >= 0;
            const bool inForward =
                !inBackward && c10::GradMode::is_enabled() && AllocationTag::current().kind == TensorKind::Activations;
            const bool inTurn = std::array{inBackward, inForward, true}[failures % 3];
            count += inTurn || count + 100 < next ? 1 : 0;
            const bool fails = count == next;
            failures += fails ? 1 : 0;
            next = fails ? count + 5000 + RandomKey(count).bits() % 2000 : next;
            return fails;
        });
        const RunSummary summary = history.end.value();
        QVERIFY2(summary.status == RunStatus::Finished, summary.error.value_or(Failure()).message.c_str());
        std::set<std::string> phases;
        for (const Incident& incident : history.incidents) {
            QCOMPARE(incident.rank, rank);
            phases.insert(incident.phase);
        }
        qInfo("%ld recoveries, in %zu phases", summary.oomRecoveries, phases.size());
        QVERIFY(summary.oomRecoveries == std::ssize(history.incidents) && phases.contains("forward") &&
                phases.contains("backward"));
        QVERIFY(!streams || (!history.plan.value().plan.streams() &&
                             bytesOf(scratch / "run/events.jsonl").find(" streamed") != std::string::npos));
        QVERIFY(gapBetween(scratch / "run", scratch / "alone") <= 1e-5);
    }

    void aRankWithNoMemoryLeftEndsTheRunSaved() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.train.epochs = 100;
        std::uint64_t count = 0;
        const RunHistory history = trainAs(1, experiment, scratch, [&] { return ++count > 5000; });
        const Failure failure = history.end.value().error.value();
        QVERIFY2(failure.kind == ErrorKind::OutOfMemory && failure.message.starts_with("Rank 1 ran out of memory"),
                 failure.message.c_str());
        QVERIFY(history.stepsDone() > 0);
        QCOMPARE(*RunFolder(scratch / "run").checkpointSteps().rbegin(), history.stepsDone());
    }
};

HEADROOM_TEST(StarvedRankTest)
#include "starved_rank_test.moc"
