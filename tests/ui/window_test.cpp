#include "experiment/experiment_file.h"
#include "runs/folder_claim.h"
#include "ui/charts/waterfall_chart.h"
#include "ui/model/layer_picker.h"
#include "ui/model/model_page.h"
#include "ui/workspace/run_list.h"
#include "window_driver.h"

#include <QApplication>
#include <QClipboard>
#include <QMessageBox>
#include <csignal>

using namespace headroom;
using namespace headroom::test;

class WindowTest : public QObject, WindowDriver {
    Q_OBJECT

    void pick(Block block, LayerPicker::Column column, Qt::KeyboardModifiers keys = {}) {
        auto* picker = find<LayerPicker>("layer picker");
        QTest::mouseClick(picker->viewport(), Qt::LeftButton, keys,
                          picker->visualItemRect(picker->item(picker->rowOf(block), column)).center());
    }

    /// Closes the window, and answers its question with the button of this role.
    bool closeAnswering(QMessageBox::ButtonRole role) {
        return answering(role, [this] { window_->close(); });
    }

    void startLongRun() {
        tones_.train.epochs = 100000;
        saveExperiment(*scratch_ / "long.toml", tones_);
        drop(*scratch_ / "long.toml");
        press("start");
        QTRY_VERIFY(window_->run().history().stepsDone() > 3);
    }

private Q_SLOTS:
    void init() { openWindow(); }

    void cleanup() { window_.reset(); }

    void goesFromADatasetToAFinishedRun() {
        drop(*scratch_ / "clips.csv");
        type("data.validation_groups", "s3");
        type("data.test_groups", "s4");
        QTRY_VERIFY(text("data status").ends_with("12 training, 6 validation, 6 test."));
        QTRY_COMPARE(find<QTableView>("clips")->model()->rowCount(), 24);

        showPage(1);
        type("model.source", qt(tones_.model.source));
        QTRY_COMPARE(find<LayerPicker>("layer picker")->rowCount(), 7);
        pick(layerBlock(1), LayerPicker::Freeze);
        pick(layerBlock(2), LayerPicker::Tap);
        pick(layerBlock(0), LayerPicker::Tap, Qt::ControlModifier);
        auto* picker = find<LayerPicker>("layer picker");
        QCOMPARE(picker->item(picker->rowOf(layerBlock(3)), LayerPicker::Role)->text(), "not loaded");

        showPage(3);
        type("train.batch", "4");
        type("train.epochs", "12");
        type("train.learning_rate", "5e-3");
        type("device.use", "cpu");
        press("start");
        QVERIFY(!find<QPushButton>("start button")->isEnabled());
        QTRY_VERIFY(!window_->run().isActive());
        QCOMPARE(text("run state"), "Finished after 36 steps");
        QTRY_COMPARE(text("headline score"), "100.0%");
        QCOMPARE(find<LivePlot>("loss")->graph(1)->dataCount(), 36);
        QCOMPARE(find<LivePlot>("loss")->graph(2)->dataCount(), 12);
        QVERIFY(find<LivePlot>("memory")->graph(0)->dataCount() > 10);
        const Experiment stored = loadExperiment(*scratch_ / "runs/run-1/experiment.toml");
        QCOMPARE(stored.model.freeze, std::vector<std::string>{"1"});
        QCOMPARE(stored.model.taps, (std::vector<std::string>{"0", "2"}));

        drop(scratch_->write("=1+1.wav", bytesOf(*scratch_ / "audio/23.wav")));
        QTRY_COMPARE(predictions().rowCount(), 1);
        QTest::keySequence(find<QTableView>("predictions"), QKeySequence::SelectAll);
        QTest::keySequence(find<QTableView>("predictions"), QKeySequence::Copy);
        VERIFY_CONTAINS(QApplication::clipboard()->text().toStdString(),
                        "File\tPrediction\thigh\tlow\n\"'=1+1.wav\"\thigh");
        dynamic_cast<ModelPage&>(*find<QTabWidget>("pages")->widget(1))
            .exportFeatures(qt((*scratch_ / "f.safetensors").string()));
        QTRY_VERIFY(text("export status").starts_with("Wrote 24 clips"));
    }

    void theForecastFollowsEveryChange() {
        showPage(2);
        VERIFY_CONTAINS(text("no forecast"), "Choose a model");
        type("model.source", qt(tones_.model.source));
        type("model.freeze", "cnn");
        type("stated clips", "8 clips of 20 s");
        const Forecaster& forecaster = window_->forecaster();
        QTRY_VERIFY(text("forecast").starts_with("Fits") && !forecaster.isBusy());
        const auto& bars = dynamic_cast<WaterfallChart&>(*find<QChartView>("waterfall")).bars();
        QCOMPARE(bars.size(), 10U);
        QCOMPARE(bars.front().toBytes, forecaster.forecast()->plain.bytes());
        QCOMPARE(bars[8].fromBytes, bars.back().toBytes);

        showPage(1);
        const std::int64_t before = bars.back().toBytes;
        auto* picker = find<LayerPicker>("layer picker");
        const auto costOf = [&](int layer) {
            return picker->item(picker->rowOf(layerBlock(layer)), LayerPicker::Activations)->text();
        };
        QVERIFY(!costOf(3).isEmpty());
        pick(layerBlock(2), LayerPicker::Tap);
        QTRY_VERIFY(bars.back().toBytes != before && costOf(3).isEmpty() && !costOf(2).isEmpty());

        showPage(2);
        type("memory.budget", "1MiB");
        QTRY_VERIFY(text("verdict").starts_with("Does not fit"));
        VERIFY_CONTAINS(text("plan"), "The minimum budget is");
        find<QPushButton>("apply max_clip_seconds")->click();
        QTRY_VERIFY(text("verdict").starts_with("Fits"));
        QVERIFY(window_->workbench().experiment().data.maxClipSeconds < 20);

        type("memory.budget", "auto");
        find<QComboBox>("gpu")->setCurrentText("T4 16 GB");
        QTest::keyClick(find<QComboBox>("gpu"), Qt::Key_Return);
        QTRY_VERIFY(text("verdict").find("on T4 16 GB, with") != std::string::npos);
        QVERIFY(!find<QPushButton>("trial")->isEnabled());
        type("stated clips", "many");
        QTRY_VERIFY(text("no forecast").find("cannot be read") != std::string::npos);
    }

    void timesAndMeasuresOnRequest() {
        window_->workbench().replace(tones_);
        showPage(2);
        for (const auto& [button, answer] :
             {std::pair{"trial", "measured by a short trial"}, {"profile", "The forecast for them was"}}) {
            QTRY_VERIFY(find<QPushButton>(button)->isEnabled());
            find<QPushButton>(button)->click();
            QTRY_VERIFY(!window_->forecaster().measuring().isBusy());
            VERIFY_CONTAINS(text("measured"), answer);
        }
        QCOMPARE(find<QTableWidget>("parts")->columnCount(), 3);
        type("train.batch", "2");
        QCOMPARE(text("measured"), "");
    }

    void pausesStopsAndResumes() {
        startLongRun();
        const RunHistory& history = window_->run().history();
        press("pause");
        QTRY_VERIFY(text("run state").starts_with("Paused"));
        const std::int64_t pausedAt = history.stepsDone();
        QTest::qWait(300);
        QCOMPARE(history.stepsDone(), pausedAt);
        press("pause");
        QTRY_VERIFY(history.stepsDone() > pausedAt);
        press("stop");
        QTRY_VERIFY(text("run state").starts_with("Stopped after"));
        const std::int64_t stoppedAt = history.stepsDone();
        QCOMPARE(fs::read_symlink(*scratch_ / "runs/long-1/checkpoints/last"), "step-" + std::to_string(stoppedAt));

        drop(*scratch_ / "runs/long-1"); // A stored run looks as the live one did.
        QTRY_VERIFY(!window_->run().isActive());
        QCOMPARE(find<LivePlot>("loss")->graph(0)->dataCount(), stoppedAt);
        press("resume");
        QTRY_VERIFY(history.stepsDone() > stoppedAt);
        QCOMPARE(history.start.value().step, stoppedAt);
    }

    void resumeKeepsWhatChangesTheRunsResults() {
        startLongRun();
        press("stop");
        QTRY_VERIFY(window_->run().canResume());
        const std::int64_t stoppedAt = window_->run().history().stepsDone();
        window_->workbench().set("device.tf32", true);
        window_->workbench().set("checkpoint.minutes", 7);
        trigger("resume");
        QTRY_VERIFY(window_->run().history().stepsDone() > stoppedAt);
        const Experiment resumed = loadExperiment(*scratch_ / "runs/long-1/experiment.toml");
        QVERIFY(!resumed.device.tf32 && resumed.checkpoint.minutes == 7);
    }

    void startCancelsAnExportOfFeatures() {
        window_->workbench().replace(tones_);
        QTRY_VERIFY(window_->workbench().data() && find<QPushButton>("start button")->isEnabled());
        dynamic_cast<ModelPage&>(*find<QTabWidget>("pages")->widget(1))
            .exportFeatures(qt((*scratch_ / "f.safetensors").string()));
        train();
        VERIFY_CONTAINS(text("export status"), "cancelled");
        QCOMPARE(window_->run().history().end.value().status, RunStatus::Finished);
    }

    void runsStayInViewWhenTheExperimentIsSavedElsewhere() {
        const QByteArray home = qgetenv("HOME");
        const auto restore = qScopeGuard([&] { qputenv("HOME", home); });
        qputenv("HOME", (*scratch_ / "home").c_str());
        tones_.train.epochs = 1;
        window_->workbench().setRunsFolder({});
        window_->workbench().replace(tones_);
        QTRY_VERIFY(find<QPushButton>("start button")->isEnabled());
        train();
        window_->workbench().saveAs(*scratch_ / "saved.toml");
        train();
        showPage(5);
        QTRY_COMPARE(window_->findChild<RunList*>()->runs().size(), 2U);
        QVERIFY(fs::exists(*scratch_ / "home/headroom-runs/run-1") && fs::exists(*scratch_ / "runs/saved-1"));
    }

    void asksBeforeClosingDuringARun() {
        startLongRun();
        QVERIFY(closeAnswering(QMessageBox::RejectRole));
        QVERIFY(window_->isVisible() && !window_->run().isStopRequested());
        QVERIFY(closeAnswering(QMessageBox::AcceptRole));
        QTRY_VERIFY(!window_->isVisible());
        QVERIFY(readJsonObject(*scratch_ / "runs/long-1/run.json")["status"] == "stopped");
    }

    void chartsShareTheirZoom() {
        startLongRun();
        auto* loss = find<LivePlot>("loss");
        loss->xAxis->setRange(1, 3);
        QCOMPARE(find<LivePlot>("memory")->xAxis->range().upper, 3.0);
        QTest::mouseDClick(loss, Qt::LeftButton);
        QVERIFY(find<LivePlot>("memory")->xAxis->range().upper > 10);
    }

    void explainsBadInputWhereItIs() {
        press("start");
        VERIFY_CONTAINS(text("run problem"), "Open a dataset first");
        window_->workbench().replace(tones_);
        type("train.batch", "many");
        VERIFY_CONTAINS(text("train.batch problem"), "whole number");
        press("start");
        QVERIFY(!window_->run().isActive());
        type("train.batch", "4");
        QCOMPARE(text("run problem"), "");
        type("model.taps", "9");
        QTRY_VERIFY(text("model problem").ends_with("Choose from 0 to 3."));
        type("model.taps", "2");
        fs::remove(*scratch_ / "audio/5.wav");
        window_->workbench().reload();
        QTRY_VERIFY(text("data problem").find("5.wav") != std::string::npos);
        press("start");
        QTRY_VERIFY(text("run problem").find("5.wav") != std::string::npos);
        QCOMPARE(find<QTabWidget>("pages")->currentIndex(), 0); // Where the box that skips bad clips is.
        QVERIFY(!fs::exists(*scratch_ / "runs/run-1"));
    }

    void outlivesAKilledWorkerAndResumes() {
        tones_.train.epochs = 100'000;
        window_->workbench().replace(tones_);
        press("start");
        const RunHistory& history = window_->run().history();
        QTRY_VERIFY(history.validations.size() > 1);
        ::kill(static_cast<pid_t>(claimantOf(window_->run().folder()).value().process), SIGKILL);
        QTRY_VERIFY(!window_->run().isActive());
        VERIFY_CONTAINS(text("run problem"), "The worker process was ended by signal 9");
        const std::int64_t reached = history.stepsDone();
        press("resume");
        QTRY_VERIFY(history.stepsDone() > reached);
        QVERIFY(history.start.value().step > 0);
        QVERIFY(bytesOf("/proc/self/maps").find("libtorch") == std::string::npos);
    }
};

HEADROOM_TEST(WindowTest)
#include "window_test.moc"
