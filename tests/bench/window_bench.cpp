#include "base/system.h"
#include "cli/cli_driver.h"
#include "experiment/experiment_file.h"
#include "support/test_main.h"
#include "ui/window/main_window.h"

#include <QEventLoop>
#include <QTabWidget>

#include <ctime>

using namespace headroom;
using namespace headroom::test;

/// The same steps of wav2vec2 base, in turns from the command line and in the window with its charts in view.
class WindowBench : public QObject, CliDriver {
    Q_OBJECT

    static double threadSeconds() {
        timespec now{};
        ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
    }

    static std::vector<StepEvent> stepsOf(MainWindow& window) {
        QEventLoop loop;
        connect(&window.run(), &RunController::ended, &loop, &QEventLoop::quit);
        loop.exec();
        return window.run().history().steps;
    }

private Q_SLOTS:
    void trainingBesideHeadless() {
        const Scratch scratch;
        Experiment experiment;
        std::string table = "path,label\n";
        for (std::size_t clip = 0; clip < 8; ++clip) {
            const std::string name = std::to_string(clip) + ".wav";
            scratch.writeAudio(name, tone(300, 25000 + 5000 * clip, 16000, clip + 1));
            table += name + (clip % 2 == 0 ? ",a\n" : ",b\n");
        }
        const fs::path file = scratch.write("e.toml", "");
        scratch.write("clips.csv", table);
        scratch.write("config.json", R"({"model_type": "wav2vec2"})");
        for (const char* assignment : {"data.source=clips.csv", "data.validation=0", "model.source=config.json",
                                       "model.taps=10", "train.batch=1", "train.epochs=1", "device.use=cpu"}) {
            applyAssignment(experiment, assignment, file.parent_path());
        }
        saveExperiment(file, experiment);

        MainWindow window;
        window.workbench().setRunsFolder(scratch / "runs");
        window.show();
        QVERIFY(QTest::qWaitForWindowExposed(&window));
        window.findChild<QTabWidget*>("pages")->setCurrentIndex(3);
        std::vector<double> ratios;
        double drawing = 0;
        double training = 0;
        for (int round = 0; round < 6; ++round) {
            QCOMPARE(cli({"train", file, "--out", scratch / "headless"}).status, 0);
            window.run().open(scratch / "headless");
            const std::vector<StepEvent> headless = stepsOf(window);
            const Stopwatch watch;
            drawing -= threadSeconds();
            window.run().start(experiment, scratch / "shown");
            const std::vector<StepEvent> shown = stepsOf(window);
            drawing += threadSeconds();
            training += watch.seconds();
            QVERIFY(shown.size() == 8 && headless.size() == 8);
            for (std::size_t step = 1; step < shown.size(); ++step) {
                ratios.push_back(shown[step].seconds / headless[step].seconds);
            }
            fs::remove_all(scratch / "headless");
            fs::remove_all(scratch / "shown");
        }
        std::ranges::sort(ratios);
        qInfo("A step in the window over the same one headless, %zu pairs: median %.3f, quartiles %.3f and %.3f",
              ratios.size(), ratios[ratios.size() / 2], ratios[ratios.size() / 4], ratios[3 * ratios.size() / 4]);
        qInfo("The window's thread takes %.1f%% of a core", 100 * drawing / training);
    }
};

HEADROOM_TEST(WindowBench)
#include "window_bench.moc"
