#include "base/system.h"
#include "support/watched_run.h"
#include "ui/window_driver.h"
#include "ui/workspace/run_list.h"

using namespace headroom;
using namespace headroom::test;

/// The Runs page on 500 copies of a run of 20 epochs, each with settings of its own.
class RunsBench : public QObject, WindowDriver {
    Q_OBJECT

private Q_SLOTS:
    void fiveHundredRuns() {
        openWindow();
        tones_.train.epochs = 20;
        Watched().train(tones_, *scratch_ / "one");
        Experiment stored = loadExperiment(*scratch_ / "one/experiment.toml");
        for (std::int64_t number = 0; number < 500; ++number) {
            const fs::path copy = *scratch_ / "runs" / std::to_string(number / 50) / std::to_string(number);
            fs::create_directories(copy);
            fs::copy(*scratch_ / "one", copy, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
            stored.train.seed = number;
            stored.model.taps = {std::to_string(number % 4)};
            saveExperiment(copy / "experiment.toml", stored);
        }
        auto* list = find<RunList>("run list");
        Stopwatch watch;
        showPage(5);
        QVERIFY(QTest::qWaitFor([&] { return list->model()->rowCount() == 500; }, patience));
        window_->repaint();
        qInfo("From the click to 500 runs drawn: %.2f s", watch.seconds());
        watch.restart();
        std::vector<RunEntry> again = listRuns(*scratch_ / "runs", list->runs());
        qInfo("A later look at the folder, in the background: %.3f s", watch.seconds());
        watch.restart();
        list->setRuns(std::move(again));
        qInfo("Showing what it found: %.3f s", watch.seconds());
        watch.restart();
        list->selectAll();
        window_->repaint();
        qInfo("Choosing all: %.3f s", watch.seconds());
        QCOMPARE(list->chosen().size(), 500U);
        window_.reset();
    }
};

HEADROOM_TEST(RunsBench)
#include "runs_bench.moc"
