#include "base/system.h"
#include "base/text.h"
#include "setup/examples.h"
#include "support/simulated_gpu.h"
#include "support/watched_run.h"
#include "window_driver.h"

using namespace headroom;
using namespace headroom::test;

/// The EmoDB example, with wav2vec2-base-960h, started from the window on cuda:0.
class MainJobTest : public QObject, WindowDriver {
    Q_OBJECT

    static constexpr std::size_t stepsCompared = 4;

    const RunHistory& history() { return window_->run().history(); }

    void startOnTheTunedPath() {
        trigger("start");
        QTRY_VERIFY_WITH_TIMEOUT(history().start || !window_->run().isActive(), 5 * patience);
        QVERIFY2(history().start, text("run problem").c_str());
        const DeviceChoice& device = history().start->device;
        QCOMPARE(device.device, "cuda:0");
        QCOMPARE(listed(device.fallbacks), "");
        QVERIFY(device.fastPaths == FastPaths::all(device.halfPrecision == "bf16"));
        QVERIFY(device.precision != "fp32");
    }

private Q_SLOTS:
    void init() {
        if (!fs::exists(sharedData("emodb/clips.tsv"))) {
            QSKIP("EmoDB is not beside the checkout.");
        }
        if (installedGpus().empty()) {
            QSKIP("This machine has no GPU.");
        }
        openWindow();
        drop(copyExample("emodb", *scratch_ / ""));
        window_->workbench().set("data.source", sharedData("emodb/clips.tsv").string());
        window_->workbench().set("device.use", "cuda:0");
    }

    void cleanup() { window_.reset(); }

    void itsFirstStepsMatchTheCpus() {
        // With no warm-up, each loss after the first depends on the updates before it.
        window_->workbench().set("train.warmup", 0);
        // A probe would depend on each device's rounding, and take the simulated GPU an hour.
        window_->workbench().edit([](Experiment& experiment) {
            experiment.train.headStart = HeadStart::Random;
            experiment.train.headLearningRate = 1e-3;
            experiment.model = {
                .source = experiment.model.source, .taps = {"10"}, .dropout = 0, .layerdrop = 0, .timeMask = 0};
        });
        Experiment onCpu = window_->workbench().experiment();
        onCpu.device.use = {"cpu"};
        onCpu.train.precision = Precision::Fp32;
        Watched reference;
        reference.react = [&](const Event&) {
            reference.control.stop = reference.history.steps.size() >= stepsCompared;
        };
        reference.trainInWorker(onCpu, *scratch_ / "on the CPU");

        // bf16's rounding moves this model's gradient by up to a tenth, with the fast paths or without. fp16 takes the
        // same paths with three more bits, and so is the closer check of them.
        for (const auto& [precision, lossGap, normGap] : {std::tuple{"auto", 1e-2, 0.15}, {"fp16", 1e-3, 0.02}}) {
            window_->workbench().set("train.precision", precision);
            startOnTheTunedPath();
            QTRY_VERIFY_WITH_TIMEOUT(history().steps.size() >= stepsCompared || !window_->run().isActive(),
                                     5 * patience);
            press("stop");
            QTRY_VERIFY(!window_->run().isActive());
            for (std::size_t i = 0; i < stepsCompared; ++i) {
                const StepEvent& own = history().steps.at(i);
                const StepEvent& expected = reference.history.steps.at(i);
                qInfo("Step %zu in %s on %s, and on the CPU: losses %.5f and %.5f, gradient norms %.4f and %.4f", i + 1,
                      history().start->device.precision.c_str(), history().start->device.name.c_str(), own.loss,
                      expected.loss, own.gradientNorm, expected.gradientNorm);
                VERIFY_AT_MOST(std::abs(own.loss / expected.loss - 1), lossGap);
            }
            // Only the first gradient is of the same weights on both.
            VERIFY_AT_MOST(std::abs(history().steps[0].gradientNorm / reference.history.steps[0].gradientNorm - 1),
                           normGap);
        }
    }

    void itLearnsTheEmotions() {
        if (SIMULATOR(simulatedCounts) != nullptr) {
            QSKIP("The whole run would take the simulated GPU over an hour.");
        }
        startOnTheTunedPath();
        QTRY_VERIFY_WITH_TIMEOUT(!window_->run().isActive(), 10 * patience);
        QCOMPARE(history().end.value().status, RunStatus::Finished);
        QVERIFY(history().end->test.value().of("unweighted_accuracy") >= 0.8);
    }
};

HEADROOM_TEST(MainJobTest)
#include "main_job_test.moc"
