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

    /// Another process, which holds RAM until it goes.
    static std::unique_ptr<QProcess> startHog(std::int64_t bytes) {
        auto hog = std::make_unique<QProcess>();
        hog->start("python3", {"-c", QString("held = b'x' * %1; print(flush=True); input()").arg(bytes)});
        hog->waitForReadyRead(-1);
        return hog;
    }

private Q_SLOTS:
    void aSqueezeFromOutsideIsWarnedOfAndNamed() {
        if (availableHostBytes() < 4 * gibibyte) {
            QSKIP("It needs 4 GiB of free RAM for another process to take.");
        }
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.train.epochs = 100'000;
        plannedPeakOf(experiment); // LibTorch is in memory from here on.
        experiment.memory.keepFree = availableHostBytes() - 3 * gibibyte / 2;
        Watched run;
        std::vector<std::unique_ptr<QProcess>> hogs;
        qint64 hogId = 0;
        const Stopwatch watch;
        run.react = [&](const Event& event) {
            const auto* plan = std::get_if<PlanEvent>(&event);
            if ((std::holds_alternative<StepEvent>(event) && run.history.stepsDone() == 2) ||
                (std::holds_alternative<Alarm>(event) && hogs.size() == 1)) {
                hogId = hogs.emplace_back(startHog(gibibyte + std::ssize(hogs) * 100 * mebibyte))->processId();
            } else if (std::holds_alternative<RecoveryEvent>(event)) {
                for (const auto& hog : hogs) {
                    hog->write("\n");
                    hog->waitForFinished();
                }
            }
            run.control.stop = run.control.stop || (plan != nullptr && plan->cause == "climb") || watch.seconds() > 120;
        };
        QCOMPARE(run.train(experiment, scratch / "run").status, RunStatus::Stopped);
        QCOMPARE(run.history.alarms.at(0).kind, "other-process");
        const Incident& incident = run.history.incidents.at(0);
        QVERIFY(incident.recovered && incident.step > run.history.alarms[0].step);
        QCOMPARE(causeName(incident.report.cause), "other-process");
        VERIFY_CONTAINS(incident.report.evidence.at(0).text, "(" + std::to_string(hogId) + ")");
        QCOMPARE(run.history.plan.value().cause, "climb");
    }
};

HEADROOM_TEST(SqueezeTest)
#include "squeeze_test.moc"
