#include "base/system.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "ui/window/main_window.h"
#include "ui/workspace/run_list.h"

#include <QTabWidget>

using namespace headroom;
using namespace headroom::test;

/// The Runs page on 500 copies of a run of 20 epochs, each with settings of its own.
class RunsBench : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void fiveHundredRuns() {
        const Scratch scratch;
        Experiment tones = toneExperiment(scratch);
        tones.train.epochs = 20;
        Watched().trainInWorker(tones, scratch / "one");
        Experiment stored = loadExperiment(scratch / "one/experiment.toml");
        for (std::int64_t number = 0; number < 500; ++number) {
            const fs::path copy = scratch / "runs" / std::to_string(number / 50) / std::to_string(number);
            fs::create_directories(copy);
            fs::copy(scratch / "one", copy, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
            stored.train.seed = number;
            stored.model.taps = {std::to_string(number % 4)};
            saveExperiment(copy / "experiment.toml", stored);
        }
        MainWindow window;
        window.workbench().setRunsFolder(scratch / "runs");
        window.show();
        QVERIFY(QTest::qWaitForWindowExposed(&window));
        auto* list = window.findChild<RunList*>();
        Stopwatch watch;
        window.findChild<QTabWidget*>("pages")->setCurrentIndex(5);
        QVERIFY(QTest::qWaitFor([&] { return list->model()->rowCount() == 500; }, 60000));
        window.repaint();
        qInfo("From the click to 500 runs drawn: %.2f s", watch.seconds());
        watch.restart();
        std::vector<RunEntry> again = listRuns(scratch / "runs", list->runs());
        qInfo("A later look at the folder, in the background: %.3f s", watch.seconds());
        watch.restart();
        list->setRuns(std::move(again));
        qInfo("Showing what it found: %.3f s", watch.seconds());
        watch.restart();
        list->selectAll();
        window.repaint();
        qInfo("Choosing all: %.3f s", watch.seconds());
        QCOMPARE(list->chosen().size(), 500U);
    }
};

HEADROOM_TEST(RunsBench)
#include "runs_bench.moc"
