#include "ui/model/layer_picker.h"
#include "ui/training/device_ticks.h"
#include "ui/window/sbatch_dialog.h"
#include "window_driver.h"

#include <QCheckBox>
#include <QPlainTextEdit>
#include <QSpinBox>

using namespace headroom;
using namespace headroom::test;

class DevicesTest : public QObject, WindowDriver {
    Q_OBJECT

private Q_SLOTS:
    void init() {
        openWindow();
        window_->workbench().replace(tones_);
    }

    void cleanup() { window_.reset(); }

    void ticksAndTheKeyFollowEachOther() {
        dynamic_cast<DeviceTicks&>(*find<QCheckBox>("tick cpu")->parentWidget()).setGpus({{"A"}, {"B"}, {"C"}});
        find<QCheckBox>("tick cuda:2")->click();
        find<QCheckBox>("tick cuda:0")->click();
        QCOMPARE(find<QLineEdit>("device.use")->text(), "cuda:0, cuda:2");
        QVERIFY(!find<QCheckBox>("tick cpu")->isChecked());
        type("device.use", "cpu, cpu, cpu");
        QVERIFY(!find<QCheckBox>("tick cuda:0")->isChecked());
        QCOMPARE(find<QSpinBox>("cpu processes")->value(), 3);
    }

    void aPipelineIsPlacedAndHasALaneForEachStage() {
        find<QSpinBox>("cpu processes")->setValue(2);
        QTRY_VERIFY(text("parallel plan").starts_with("Batch 5 = 3 + 2"));
        window_->workbench().set("device.parallel", "pipeline");
        const auto* picker = find<LayerPicker>("layer picker");
        QTRY_VERIFY(!picker->isColumnHidden(LayerPicker::Device));
        QCOMPARE(picker->item(picker->rowOf(cnnBlock), LayerPicker::Device)->text(), "0: cpu");
        QCOMPARE(picker->item(picker->rowOf(headBlock), LayerPicker::Device)->text(), "1: cpu");
        press("start");
        QTRY_VERIFY(text("run state").starts_with("Finished"));
        QVERIFY(text("lane 0 clips").starts_with("Step 9: ") && text("lane 0 clips").ends_with(".wav"));
        QVERIFY(text("lane 1 figures").find("waiting for") != std::string::npos);
        QCOMPARE(find<LivePlot>("lane 1")->graph(0)->dataCount(), 9);
    }

    void aSweepIsExportedForSlurm() {
        (new SbatchDialog(window_->workbench(), window_.get()))->open();
        find<QLineEdit>("slurm file")->setText(qt((*scratch_ / "job.sbatch").string()));
        find<QSpinBox>("slurm gpus")->setValue(4);
        find<QPlainTextEdit>("slurm varied")->setPlainText("train.batch=0");
        find<QPushButton>("write script")->click();
        QVERIFY(text("slurm outcome").find("train.batch") != std::string::npos &&
                !fs::exists(*scratch_ / "job.sbatch"));
        find<QPlainTextEdit>("slurm varied")->setPlainText("train.batch=2,4,8\n");
        find<QPushButton>("write script")->click();
        const std::string script = bytesOf(*scratch_ / "job.sbatch");
        QVERIFY(script.find("--gres=gpu:4") != std::string::npos && script.find("--array=0-2") != std::string::npos);
    }
};

HEADROOM_TEST(DevicesTest)
#include "devices_test.moc"
