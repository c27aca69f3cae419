#include "support/test_main.h"
#include "support/traces.h"
#include "ui/timeline/timeline_plot.h"
#include "ui/window/main_window.h"

using namespace headroom;
using namespace headroom::test;

/// The whole window, from a change of zoom or selection to its pixels, with a million samples.
class TimelineBench : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void aMillionSamples() {
        std::vector<std::size_t> spikes;
        for (std::size_t place = 123; place < 1'000'000; place += 9973) {
            spikes.push_back(place);
        }
        MainWindow window;
        window.show();
        QVERIFY(QTest::qWaitForWindowExposed(&window));
        window.shelf().add("million", syntheticTimeline(1'000'000, spikes));
        window.findChild<QTabWidget*>("pages")->setCurrentIndex(2);
        window.findChild<QTabWidget*>("memory tabs")->setCurrentIndex(1);
        auto* tabs = window.findChild<QTabWidget*>("sample tabs");
        for (int tab = 0; tab < 4; ++tab) {
            tabs->setCurrentIndex(tab);
            QTest::qWait(100);
            std::vector<double> times;
            for (int round = 0; round < 40; ++round) {
                const Stopwatch watch;
                window.shelf().setZoom(
                    TraceShelf::Span{0, round % 2 == 0 ? 1000 - round : 1000 / std::pow(1.3, round)});
                QCoreApplication::processEvents();
                window.repaint();
                times.push_back(1000 * watch.seconds());
            }
            std::ranges::sort(times);
            qInfo("%s: median %.1f ms, slowest of 40 %.1f ms", qPrintable(tabs->tabText(tab)), times[times.size() / 2],
                  times.back());
        }
        window.shelf().setZoom(std::nullopt);
        const auto& drawn = *dynamic_cast<TimelinePlot&>(*window.findChild<LivePlot*>("timeline")).peaks().data();
        QCOMPARE(std::count_if(drawn.constBegin(), drawn.constEnd(),
                               [](const QCPGraphData& level) { return level.value >= 1024; }),
                 std::ssize(spikes));
    }
};

HEADROOM_TEST(TimelineBench)
#include "timeline_bench.moc"
