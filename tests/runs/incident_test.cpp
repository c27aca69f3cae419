#include "base/units.h"
#include "runs/oom/oom_diagnosis.h"
#include "support/fixtures.h"
#include "support/logs.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

/// Failures that only a GPU can have, from figures as a GPU would give them.
class IncidentTest : public QObject {
    Q_OBJECT

    /// A run with a forecast of 10 GiB, on a 16 GiB GPU that it had to itself.
    static Diagnosis diagnosed(const GpuState& gpu, const std::function<void(OomContext&)>& change) {
        const Scratch scratch;
        const Job job = describeJob(toneExperiment(scratch));
        const DeviceChoice device = choiceOfGpu(job.experiment, "cuda:0", {"card", 16 * gibibyte});
        const Incident incident{3, "forward", newMessage(gpu)};
        const InFlight inFlight{Phase::Forward, {0}, {0.2}};
        const StepMemory calm{0, gibibyte, 900, 10 * gibibyte, device.budgetBytes, 0, 0, 0, {15 * gibibyte, 0}};
        OomContext oom{job, device, incident, inFlight, {{}, 10 * gibibyte}, std::llround(gpu.requested * gibibyte),
                       {},  0,      calm,     calm};
        oom.live.at(noOwner, TensorKind::Activations) = std::llround(gpu.allocated * gibibyte);
        change(oom);
        return diagnoseOom(oom);
    }

private Q_SLOTS:
    void piecesThatWouldCoverTheRequestAreFragmentation() {
        const Diagnosis report = diagnosed({2, 16, 8, 15, 0.25}, [](OomContext&) {});
        QCOMPARE(causeName(report.cause), "fragmentation");
        QVERIFY(report.figures.totalBytes == 16 * gibibyte && report.limitBytes < 16 * gibibyte);
    }

    void aGpuThatShrankIsAnotherProgramsDoing() {
        const Diagnosis report = diagnosed({0.25, 16, 6, 6.25, 0}, [](OomContext& oom) {
            oom.now.around = {6 * gibibyte, 9 * gibibyte};
            oom.otherPrograms = {"python (7): 9.00 GiB"};
        });
        QCOMPARE(causeName(report.cause), "other-process");
        VERIFY_CONTAINS(report.evidence.at(0).text, "9.00 GiB more than when the run began. The largest: python (7)");
    }

    void soIsOneThatWasTakenBeforeTheRunBeganIfThePlanFitsTheWholeGpu() {
        for (const std::int64_t forecast : {10, 20}) {
            const Diagnosis report = diagnosed({0.25, 16, 6, 6.25, 0}, [&](OomContext& oom) {
                oom.start.around = oom.now.around = {6 * gibibyte, 9 * gibibyte};
                oom.option.peakBytes = forecast * gibibyte;
            });
            QCOMPARE(causeName(report.cause), forecast == 10 ? "other-process" : "too-large");
        }
    }

    void aLeakGetsNoAdviceThatOnlyPutsItOff() {
        const Diagnosis report =
            diagnosed({0.25, 16, 15, 15, 0}, [](OomContext& oom) { oom.now.restingBytes += 6 * gibibyte; });
        QCOMPARE(causeName(report.cause), "leak");
        QCOMPARE(report.remedies.size(), 1U);
    }

    void aFailureThatNothingExplainsIsNotGuessedAt() {
        const Diagnosis report = diagnosed({0.25, 16, 6, 6, 0}, [](OomContext&) {});
        QVERIFY(report.cause == Cause::Unknown && !report.captureNext.empty());
    }
};

HEADROOM_TEST(IncidentTest)
#include "incident_test.moc"
