#include "engine/train/recorder.h"
#include "memory/trace/timeline.h"
#include "support/test_main.h"

#include <ATen/ops/empty.h>

using namespace headroom;
using namespace headroom::test;

class RecorderTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void aLongTraceKeepsPhasesWithTheirPeaksAndSurvivesARefusedChunk() {
        const auto meter = makeMeter({.device = "cpu", .budgetBytes = noLimit});
        Timeline timeline;
        bool diskIsFull = true;
        const EventSink sink = [&](const Event& event) {
            if (const auto* chunk = std::get_if<TraceChunk>(&event)) {
                if (std::exchange(diskIsFull, false)) {
                    throw Error(ErrorKind::DiskFull, "full");
                }
                timeline.add(*chunk);
            }
        };
        Recorder recorder(*meter, {.header = {"cpu", "title"}, .detailedBytes = 1}, sink);
        QVERIFY_THROWS_EXCEPTION(Error, recorder.flush());
        recorder.begin(Phase::Forward, 1);
        const at::Tensor kept = at::empty({100});
        recorder.passTo(Phase::Forward, 2);
        at::empty({1000});
        recorder.passTo(Phase::Forward, 3);
        recorder.flush();

        QCOMPARE(timeline.header().title, "title");
        QCOMPARE(timeline.points().size(), 1U);
        const Breakdown atPeak = timeline.detailOf(0).sample.atPeak;
        QVERIFY(atPeak.of(1, TensorKind::Activations) == 400 && atPeak.of(2, TensorKind::Activations) == 4000);
    }
};

HEADROOM_TEST(RecorderTest)
#include "recorder_test.moc"
