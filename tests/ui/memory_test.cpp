#include "base/units.h"
#include "experiment/experiment_file.h"
#include "support/logs.h"
#include "support/traces.h"
#include "ui/common/text_table_view.h"
#include "ui/memory/memory_page.h"
#include "ui/timeline/timeline_plot.h"
#include "ui/timeline/timeline_view.h"
#include "window_driver.h"

#include <QProcess>
#include <QSvgRenderer>

using namespace headroom;
using namespace headroom::test;

class MemoryPagesTest : public QObject, WindowDriver {
    Q_OBJECT

    TimelinePlot& timeline() { return dynamic_cast<TimelinePlot&>(*find<LivePlot>("timeline")); }
    const TextTable& table(const QString& name) {
        return dynamic_cast<TextTableView&>(*find<QTableWidget>(name)).table();
    }
    MemoryPage& memoryPage() { return dynamic_cast<MemoryPage&>(*find<QTabWidget>("memory tabs")); }

    void showTimeline() {
        showPage(2);
        memoryPage().showTimeline();
    }

    static void click(LivePlot& plot, double key, double value) {
        plot.redrawNow();
        QTest::mouseClick(&plot, Qt::LeftButton, {},
                          QPointF(plot.xAxis->coordToPixel(key), plot.yAxis->coordToPixel(value)).toPoint());
    }

    void runToItsEnd() {
        window_->workbench().replace(tones_);
        press("start");
        QTRY_VERIFY(!window_->run().isActive());
    }

private Q_SLOTS:
    void init() { openWindow(); }
    void cleanup() { window_.reset(); }

    void goesFromTheLossCurveToOneBlock() {
        runToItsEnd();
        click(*find<LivePlot>("loss"), 5, 0.3);
        showTimeline();
        VERIFY_CONTAINS(text("sample title"), "Step 5, ");
        VERIFY_CONTAINS(text("clips in flight"), "5 clips, ");
        QVERIFY(std::ranges::count(timeline().bands().bands(), "Projection", &PhaseBands::Band::block) == 2);
        const TraceShelf& shelf = window_->shelf();
        QCOMPARE(table("kinds").rows.back().cells[1], formatBytes(shelf.timeline().points()[shelf.point()].peakBytes));
        QCOMPARE(table("owners").rows.at(0).cells[0], "CNN");
        const MemorySample sample = shelf.timeline().detailOf(shelf.point()).sample;
        const Timeline::Point& point = shelf.timeline().points()[shelf.point()];
        for (std::int64_t below = 0; const TensorKind kind : allTensorKinds) {
            below += sample.atPeak.of(kind);
            VERIFY_AT_MOST(std::abs(point.bytesUpTo(kind) / static_cast<double>(below) - 1), 1e-3);
        }
        QVERIFY(!timeline().stackUpTo(TensorKind::Activations).data()->isEmpty());
        QVERIFY(find<LivePlot>("timeline loss")->xAxis->range() == timeline().xAxis->range());

        find<QTabWidget>("sample tabs")->setCurrentIndex(1);
        QCOMPARE(table("summary").columns.at(1), "Cur Usage");
        find<QPushButton>("mark")->click();
        QTest::keyClick(&timeline(), Qt::Key_Right);
        QCOMPARE(shelf.point(), shelf.baseline().value() + 1);
        QVERIFY(table("summary").rows[0].cells.at(3).starts_with('-'));

        drop(*scratch_ / "runs/run-1"); // A stored run has it all too.
        QTRY_VERIFY(!window_->run().isActive());
        showTimeline();
        VERIFY_CONTAINS(text("sample title"), "The peak: Step ");
        QCOMPARE(find<LivePlot>("timeline loss")->graph(0)->dataCount(), 9);
    }

    void drawsEverySpikeAndPicksItWithAClick() {
        const std::vector<std::size_t> spikes{501, 20'007, 20'900, 49'990};
        window_->shelf().add("long", syntheticTimeline(50'000, spikes));
        showTimeline();
        TimelinePlot& plot = timeline();
        plot.redrawNow();
        const QImage image = plot.grab().toImage();
        const auto isInked = [&](double seconds) {
            const QPoint at = QPointF(plot.xAxis->coordToPixel(seconds), plot.yAxis->coordToPixel(900)).toPoint();
            return std::ranges::any_of(std::array{-2, -1, 0, 1, 2}, [&](int shift) {
                return image.pixelColor(at + QPoint(shift, 0)) == inkColor(Ink::Blue, &plot);
            });
        };
        QVERIFY(!isInked(10));
        for (const std::size_t spike : spikes) {
            QVERIFY(isInked(static_cast<double>(spike) / 1000));
            click(plot, static_cast<double>(spike) / 1000, 500);
            QCOMPARE(window_->shelf().point(), spike);
        }
        find<QTabWidget>("sample tabs")->setCurrentIndex(2);
        const Timeline& shown = window_->shelf().timeline();
        click(*find<LivePlot>("peak against length"), shown.detailOf(20'007).pass.totalSeconds(), 1024);
        VERIFY_CONTAINS(text("clips in flight"), "clip 1430.wav");
    }

    void comparesTwoProfilesAndExportsThem() {
        window_->workbench().replace(tones_);
        showTimeline();
        for (const char* strategy : {"plain", "auto"}) {
            window_->workbench().set("memory.strategy", strategy);
            QTRY_VERIFY(find<QPushButton>("profile worst")->isEnabled());
            find<QPushButton>("profile worst")->click();
            QTRY_VERIFY(!window_->forecaster().measuring().isBusy());
        }
        QVERIFY(!fs::exists(*scratch_ / "runs"));
        for (int times = 0; times < 2; ++times) {
            QTest::keyClick(find<QComboBox>("compare with"), Qt::Key_Down);
        }
        QCOMPARE(table("comparison").columns, (std::vector<std::string>{"", "Profile 1", "Profile 2", "Change"}));
        QVERIFY(table("comparison").rows.at(0).cells[3].starts_with('-'));

        using enum TimelineView::Export;
        for (const auto& [what, name, start] : {std::tuple{Timeline, "a.png", "\x89PNG"},
                                                {Scatter, "a.svg", "<?xml"},
                                                {Machine, "a.pdf", "%PDF"},
                                                {Figures, "a.csv", "seconds,step"},
                                                {Step, "a.json", "{\"traceEvents\""},
                                                {Session, "a.jsonl", "{\"trace_version\""}}) {
            memoryPage().timeline().exportTo(what, *scratch_ / name);
            QTRY_COMPARE(text("timeline status"), "Wrote " + (*scratch_ / name).string());
            QVERIFY2(bytesOf(*scratch_ / name).starts_with(start), name);
        }
        QVERIFY(QSvgRenderer(qt((*scratch_ / "a.svg").string())).isValid());
        memoryPage().timeline().exportTo(Loss, *scratch_ / "absent/a.png");
        VERIFY_CONTAINS(text("timeline status"), "No such file or directory");
        drop(*scratch_ / "a.jsonl");
        QTRY_COMPARE(find<QComboBox>("timeline source")->currentText(), "a.jsonl");

        QProcess headless;
        headless.setEnvironment(QProcess::systemEnvironment().filter(QRegularExpression("^(?!DISPLAY=)")));
        headless.start(
            QCoreApplication::applicationDirPath() + "/headroom",
            {qt((*scratch_ / "a.jsonl").string()), "--step", "1", "--save-chart", qt((*scratch_ / "b.svg").string())});
        QVERIFY(headless.waitForFinished() && headless.exitCode() == 0);
        VERIFY_CONTAINS(bytesOf(*scratch_ / "b.svg"), ">CNN<");
    }

    void appliesARemedyAndResumes() {
        scratch_->writeAudio("audio/7.wav", tone(300, 320'000, 16000, 1));
        tones_.memory = {.budget = 24 * mebibyte, .strategy = Strategy::Plain};
        runToItsEnd();
        find<QPushButton>("show report")->click();
        QVERIFY(find<QLabel>("report headline")->isVisibleTo(&memoryPage()));
        VERIFY_CONTAINS(text("report headline"), "7.wav is 20 s long");
        find<QPushButton>("apply memory.strategy=auto")->click();
        press("resume");
        QTRY_VERIFY(text("run state").starts_with("Finished"));
        QCOMPARE(window_->shelf().timeline().failures().size(), 1U);
        find<QPushButton>("show report")->click();
        find<QPushButton>("show step")->click();
        QVERIFY(timeline().isVisible() && window_->shelf().zoom());
    }

    void aProfileThatRunsOutOfMemoryLeavesItsReport() {
        tones_.memory = {.budget = 3 * mebibyte / 2, .strategy = Strategy::Plain};
        window_->workbench().replace(tones_);
        showTimeline();
        QTRY_VERIFY(find<QPushButton>("profile worst")->isEnabled());
        find<QPushButton>("profile worst")->click();
        QTRY_VERIFY(!window_->forecaster().measuring().isBusy());
        QCOMPARE(text("report cause"), "Cause: too-large");
        find<QPushButton>("show step")->click();
        VERIFY_CONTAINS(text("sample title"), "out of memory");
    }

    void diagnosesWhatIsDroppedAndShowsItAsText() {
        QMimeData pasted;
        pasted.setText(qt("<img src=x><b>bold " + oldMessage({0.25, 24, 3, 3.25, 0})));
        drop(pasted);
        QTRY_VERIFY(window_->findChild<QLabel*>("diagnosis cause"));
        QCOMPARE(text("diagnosis cause"), "Cause: other-process");
        VERIFY_CONTAINS(text("quote"), "1: <img src=x><b>bold Runtime");
        QCOMPARE(find<QLabel>("quote")->textFormat(), Qt::PlainText);
        VERIFY_CONTAINS(find<QPlainTextEdit>("doctor log")->toPlainText().toStdString(), "<img src=x>");
        find<QPlainTextEdit>("doctor log")->setPlainText("hello");
        QTRY_VERIFY(window_->findChild<QLabel*>("diagnosis cause") && text("diagnosis cause") == "No cause found");

        showPage(0);
        drop(scratch_->write("job.txt", summaryText(400, 251, 0) + summaryText(2700, 19128, 99999)));
        QTRY_VERIFY(window_->findChild<QLabel*>("diagnosis cause") && text("diagnosis cause") == "Cause: leak");

        showPage(0);
        drop(scratch_->write("oom.pickle", pickleOf(snapshotOf(40, mebibyte))));
        QTRY_VERIFY(timeline().isVisible());
        const auto cells = find<QTableWidget>("owners")->findItems("<b>pool.py", Qt::MatchStartsWith);
        VERIFY_CONTAINS(cells.at(0)->toolTip().toStdString(), "&lt;b&gt;pool.py");
        drop(scratch_->write("code.pickle", "\x80\x02"
                                            "cos\nsystem\n."));
        QTRY_VERIFY(text("timeline status").find("asks for os.system") != std::string::npos);
    }
};

HEADROOM_TEST(MemoryPagesTest)
#include "memory_test.moc"
