#include "base/system.h"
#include "base/units.h"
#include "support/test_main.h"
#include "support/watched_run.h"

#include <QProcess>

using namespace headroom;
using namespace headroom::test;

/// Memory that another process takes from a running trainer.
class SqueezeTest : public QObject {
    Q_OBJECT

    /// The kernel's figure of free memory may miss some of what a process takes, or move by itself. So the other
    /// process takes a piece at a time, until the run reacts.
    static void takeMore(QProcess& hog) {
        hog.write("\n");
        hog.waitForReadyRead(-1);
    }

private Q_SLOTS:
    void aSqueezeFromOutsideIsWarnedOfAndNamed() {
        if (availableHostBytes() < 5 * gibibyte) {
            QSKIP("It needs 5 GiB of free RAM for another process to take.");
        }
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.train.epochs = 100'000;
        plannedPeakOf(experiment); // LibTorch is in memory from here on.
        experiment.memory.keepFree = availableHostBytes() - 3 * gibibyte / 2;
        Watched run;
        QProcess hog;
        hog.start("python3", {"-c", "import sys; held = [(b'x' * 2**27, print(flush=True)) for _ in sys.stdin]"});
        QVERIFY(hog.waitForStarted());
        const qint64 hogId = hog.processId();
        constexpr int mostPieces = 28;
        int pieces = 0;
        Stopwatch sincePiece;
        const Stopwatch watch;
        run.react = [&](const Event& event) {
            if (std::holds_alternative<RecoveryEvent>(event)) {
                hog.closeWriteChannel();
                hog.waitForFinished();
            } else if (std::holds_alternative<StepEvent>(event) && run.history.stepsDone() >= 2 &&
                       run.history.incidents.empty() && pieces < mostPieces && sincePiece.seconds() > 0.5) {
                takeMore(hog);
                ++pieces;
                sincePiece.restart();
            }
            const auto* plan = std::get_if<PlanEvent>(&event);
            run.control.stop = run.control.stop || (plan != nullptr && plan->cause == "climb") || watch.seconds() > 120;
        };
        QCOMPARE(run.train(experiment, scratch / "run").status, RunStatus::Stopped);
        QVERIFY(!run.history.alarms.empty() && !run.history.incidents.empty());
        QCOMPARE(run.history.alarms.front().kind, "other-process");
        const Incident& incident = run.history.incidents.front();
        QVERIFY(incident.recovered && incident.step > run.history.alarms[0].step);
        QCOMPARE(causeName(incident.report.cause), "other-process");
        VERIFY_CONTAINS(incident.report.evidence.at(0).text, "(" + std::to_string(hogId) + ")");
        QCOMPARE(run.history.plan.value().cause, "climb");
    }
};

HEADROOM_TEST(SqueezeTest)
#include "squeeze_test.moc"
