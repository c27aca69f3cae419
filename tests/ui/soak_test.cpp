#include "base/system.h"
#include "base/units.h"
#include "experiment/experiment_file.h"
#include "window_driver.h"

#include <QPixmapCache>

#include <malloc.h>

using namespace headroom;
using namespace headroom::test;

/// Open, start, pause, stop and close, over and over.
class SoakTest : public QObject, WindowDriver {
    Q_OBJECT

    struct Holdings {
        std::int64_t heap = 0;
        std::int64_t resident = 0;
        std::ptrdiff_t files = 0;
        std::ptrdiff_t threads = 0;
        qsizetype widgets = 0;
    };

    static Holdings holdings() {
        QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
        QPixmapCache::clear(); // The style fills it, up to Qt's limit of 10 MiB.
        const auto entries = [](const char* folder) { return std::distance(fs::directory_iterator(folder), {}); };
        const auto heap = ::mallinfo2();
        return {static_cast<std::int64_t>(heap.uordblks + heap.hblkhd), residentBytes(), entries("/proc/self/fd"),
                entries("/proc/self/task"), QApplication::allWidgets().size()};
    }

    void cycle(int number) {
        reopenWindow();
        drop(*scratch_ / "long.toml");
        press("start");
        const RunController& run = window_->run();
        QTRY_VERIFY(run.history().stepsDone() > number % 5);
        showPage(number % 7);
        press("pause");
        QTRY_VERIFY(run.history().paused);
        if (number % 2 == 0) {
            press("pause"); // The other half stop while they are paused.
        }
        press("stop");
        QTRY_VERIFY(!run.isActive());
        QVERIFY(readJsonObject(run.folder() / "run.json")["status"] == "stopped");
        QVERIFY(window_->close());
        window_.reset();
        fs::remove_all(*scratch_ / "runs");
    }

private Q_SLOTS:
    void nothingIsLeftBehind() {
        const bool full = environment("HEADROOM_FULL").has_value();
        const int cycles = full ? 200 : 6;
        const int settled = full ? 50 : 3; // Until then, caches of glyphs, pictures and kernels fill.
        openWindow();
        tones_.train.epochs = 100000;
        saveExperiment(*scratch_ / "long.toml", tones_);
        Holdings before;
        for (int number = 1; number <= cycles && !QTest::currentTestFailed(); ++number) {
            cycle(number);
            before = number == settled ? holdings() : before;
        }
        const Holdings after = holdings();
        qInfo("From cycle %d to %d: heap %s to %s, resident %s to %s", settled, cycles,
              formatBytes(before.heap).c_str(), formatBytes(after.heap).c_str(), formatBytes(before.resident).c_str(),
              formatBytes(after.resident).c_str());
        QCOMPARE(after.widgets, before.widgets);
        QCOMPARE(after.files, before.files);
        QVERIFY(after.threads <= before.threads);
        QVERIFY(!full || after.heap - before.heap < mebibyte);
    }
};

HEADROOM_TEST(SoakTest)
#include "soak_test.moc"
