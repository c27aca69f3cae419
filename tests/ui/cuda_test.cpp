#include "base/system.h"
#include "base/units.h"
#include "runs/run_folder.h"
#include "support/simulated_gpu.h"
#include "ui/common/text_table_view.h"
#include "ui/memory/memory_page.h"
#include "window_driver.h"

#include <QPlainTextEdit>

using namespace headroom;
using namespace headroom::test;

/// The window with a run on the simulated GPU. With HEADROOM_PICTURES, it saves what it sees in that folder.
class CudaWindowTest : public QObject, WindowDriver {
    Q_OBJECT

    const RunHistory& history() { return window_->run().history(); }

    void picture(const QString& name) {
        if (const auto folder = environment("HEADROOM_PICTURES")) {
            QTest::qWait(500); // Charts are drawn by a timer.
            QVERIFY(window_->grab().save(qt(*folder) + "/cuda-" + name + ".png"));
        }
    }

    /// The cell in `column` of the row that starts with `name`.
    std::string cellOf(const QString& table, const QString& name, int column = 1) {
        const auto* widget = find<QTableWidget>(table);
        const auto found = widget->findItems(name, Qt::MatchStartsWith);
        return found.empty() ? "no row " + name.toStdString()
                             : widget->item(found[0]->row(), column)->text().toStdString();
    }

    void startAndReachStep(std::int64_t step) {
        window_->workbench().replace(tones_);
        press("start");
        QTRY_VERIFY(history().stepsDone() >= step);
    }

private Q_SLOTS:
    void init() {
        SKIP_WITHOUT_SIMULATOR();
        openWindow();
        window_->resize(1366, 768);
        tones_.device.use = {"auto"};
        tones_.train.precision = Precision::Auto;
    }

    void cleanup() {
        window_.reset();
        SIMULATOR(simulatedThief)(noLimit);
    }

    void showsTheAllocatorAndTheTimelineOfARun() {
        window_->workbench().replace(tones_);
        train();
        const DeviceChoice& device = history().start.value().device;
        QVERIFY(device.device == "cuda:0" && device.precision == "bf16" && device.fallbacks.empty());
        QVERIFY(text("run state").starts_with("Finished") && history().alarms.empty());
        const RunSummary& summary = history().end.value();
        QCOMPARE(cellOf("allocator", "Peak"), formatBytes(summary.peakBytes));
        QCOMPARE(cellOf("allocator", "Large pool, allocated"),
                 formatBytes(2 * (32 * mebibyte))); // cuBLAS's workspaces.
        QCOMPARE(cellOf("allocator", "Retries"), "0");
        VERIFY_AT_MOST(100 * std::abs(summary.plannedPeakBytes - summary.peakBytes), summary.peakBytes);
        picture("training");

        showPage(2);
        picture("forecast");
        dynamic_cast<MemoryPage&>(*find<QTabWidget>("memory tabs")).showTimeline();
        VERIFY_CONTAINS(text("sample title"), "The peak: Step ");
        const Timeline& timeline = window_->shelf().timeline();
        std::int64_t unexplained = 0;
        timeline.forEachSample(timeline.rangeOfStep(2).value(),
                               [&](std::size_t, const MemorySample& sample, const TraceChunk&) {
                                   unexplained += sample.atPeak.of(TensorKind::Unattributed) != 0 ? 1 : 0;
                               });
        QCOMPARE(unexplained, 0);
        QVERIFY(parseBytes(cellOf("kinds", "Activations")).value() > 0);
        picture("timeline");
        find<QTabWidget>("sample tabs")->setCurrentIndex(1);
        QVERIFY(parseBytes(cellOf("summary", "GPU reserved memory")).value() > summary.peakBytes);
        QCOMPARE(cellOf("summary", "  from large pool", 3), cellOf("summary", "  from large pool"));
        picture("summary");
    }

    void warnsOfAnotherProgramAndReportsTheOom() {
        scratch_->writeAudio("audio/7.wav", tone(300, 320'000, 16000, 1));
        tones_.train.epochs = 100'000;
        tones_.memory.strategy = Strategy::Plain;
        startAndReachStep(4);
        SIMULATOR(simulatedThief)(gibibyte);
        QTRY_VERIFY(!history().alarms.empty());
        QTRY_VERIFY(find<QLabel>("run warning")->isVisible());
        VERIFY_CONTAINS(text("run warning"), "Another program has taken ");
        VERIFY_CONTAINS(text("run warning"), " The largest: ");
        picture("watch");
        press("stop");
        QTRY_VERIFY(!window_->run().isActive());

        press("resume"); // It starts with nothing reserved, and the rest goes before its first long clip.
        press("pause");
        QTRY_VERIFY(history().paused);
        SIMULATOR(simulatedThief)(20 * mebibyte);
        press("pause");
        QTRY_VERIFY(!window_->run().isActive());
        QCOMPARE(window_->run().failure().value().kind, ErrorKind::OutOfMemory);
        find<QPushButton>("show report")->click();
        QCOMPARE(text("report cause"), "Cause: other-process");
        VERIFY_CONTAINS(history().incidents.back().request, "CUDA out of memory. Tried to allocate");
        picture("report");

        const std::int64_t reached = history().stepsDone();
        find<QPushButton>("apply memory.strategy=smallest")->click();
        press("resume");
        QTRY_VERIFY(!window_->run().isActive());
        VERIFY_CONTAINS(text("run problem"), "Other programs hold 78.5 GiB of the GPU");
        picture("refusal");
        SIMULATOR(simulatedThief)(gibibyte); // A new worker needs room for its context too.
        press("resume");
        QTRY_VERIFY(history().stepsDone() >= reached + 4);
    }

    void resumesAfterAStickyErrorAndHoldsNoMemoryBetweenJobs() {
        tones_.train.epochs = 100'000;
        startAndReachStep(8);
        QCOMPARE(SIMULATOR(simulatedHolders)(), 1);
        SIMULATOR(simulatedFault)();
        QTRY_VERIFY(!window_->run().isActive());
        VERIFY_CONTAINS(text("run problem"), "(Simulated H100 80 GB) has failed: CUDA error: an illegal memory access");
        QCOMPARE(SIMULATOR(simulatedHolders)(), 0);
        picture("fault");

        const std::int64_t reached = history().stepsDone();
        press("resume");
        QTRY_VERIFY(history().stepsDone() >= reached + 4);
        QCOMPARE(history().start.value().device.device, "cuda:0");
        press("stop");
        QTRY_VERIFY(!window_->run().isActive());
        QCOMPARE(SIMULATOR(simulatedHolders)(), 0);
    }
};

HEADROOM_TEST(CudaWindowTest)
#include "cuda_test.moc"
