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

    /// Saved as e.toml too.
    static Experiment baseExperiment(const Scratch& scratch) {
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
        for (const char* assignment :
             {"data.source=clips.csv", "data.validation=0", "model.source=config.json", "model.freeze=cnn",
              "model.taps=10", "train.batch=1", "train.epochs=1", "device.use=cpu"}) {
            applyAssignment(experiment, assignment, file.parent_path());
        }
        saveExperiment(file, experiment);
        return experiment;
    }

private Q_SLOTS:
    /// From another thread's posting of an input until the window has drawn its effect, while training has every core.
    void answersInputWhileTraining() {
        const Scratch scratch;
        Experiment experiment = baseExperiment(scratch);
        experiment.train.epochs = 6;
        MainWindow window;
        window.workbench().setRunsFolder(scratch / "runs");
        window.workbench().replace(experiment);
        window.show();
        QVERIFY(QTest::qWaitForWindowExposed(&window));
        window.run().start(experiment, scratch / "runs/shown");
        std::vector<double> delays;
        std::vector<double> atStart;
        const auto answer = [&](int input, const Stopwatch& posted) {
            if (input % 2 == 0) {
                window.findChild<QTabWidget*>("pages")->setCurrentIndex(input / 2 % 7);
            } else {
                window.workbench().set("train.batch", input % 5 + 1);
            }
            QCoreApplication::sendPostedEvents(nullptr, QEvent::LayoutRequest);
            window.repaint();
            (window.run().history().stepsDone() > 0 ? delays : atStart).push_back(1000 * posted.seconds());
        };
        std::jthread hand([&](const std::stop_token& done) {
            for (int input = 0; !done.stop_requested(); ++input) {
                QMetaObject::invokeMethod(&window, [&, input, posted = Stopwatch()] { answer(input, posted); });
                std::this_thread::sleep_for(std::chrono::milliseconds(150));
            }
        });
        QCOMPARE(stepsOf(window).size(), 48U);
        hand = {};
        std::ranges::sort(delays);
        qInfo("%zu turns of a page and edits: median %.0f ms, 99th percentile %.0f ms, longest %.0f ms", delays.size(),
              delays[delays.size() / 2], delays[delays.size() * 99 / 100], delays.back());
        qInfo("Before the first step, while LibTorch and the model load: longest %.0f ms", std::ranges::max(atStart));
        VERIFY_AT_MOST(delays.back(), 100);
    }

    void trainingBesideHeadless() {
        const Scratch scratch;
        const Experiment experiment = baseExperiment(scratch);
        const fs::path file = scratch / "e.toml";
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
