#include "jobs/requests.h"
#include "runs/folder_claim.h"
#include "ui/model/layer_picker.h"
#include "ui/results/results_page.h"
#include "window_driver.h"

#include <sys/resource.h>

#include <csignal>

#include <QCheckBox>
#include <QTextEdit>

using namespace headroom;
using namespace headroom::test;

class TaskPagesTest : public QObject, WindowDriver {
    Q_OBJECT

    void train(Experiment experiment) {
        experiment.train.epochs = 1;
        window_->workbench().replace(experiment);
        QTRY_VERIFY(find<QPushButton>("start button")->isEnabled());
        press("start");
        QTRY_VERIFY(text("run state").starts_with("Finished"));
    }

    ResultsPage& results() { return dynamic_cast<ResultsPage&>(*find<QPushButton>("predict")->parentWidget()); }

    void chooseKnownModel(const QString& name) {
        find<QPushButton>("choose model")->click();
        const QPointer table = find<QTableWidget>("known models");
        table->setCurrentItem(table->findItems(name, Qt::MatchExactly).at(0));
        find<QPushButton>("use model")->click();
        QTRY_VERIFY(table.isNull());
    }

private Q_SLOTS:
    void init() { openWindow(); }

    void cleanup() { window_.reset(); }

    void theFormShowsWhatTheTaskAndLoraUse() {
        window_->workbench().replace(tones_);
        showPage(1);
        QTRY_VERIFY(find<LayerPicker>("layer picker")->rowCount() > 0);
        QVERIFY(find<QComboBox>("task.pooling")->isVisible() && !find<QLineEdit>("task.strip")->isVisible());
        QVERIFY(!find<QLineEdit>("model.lora_rank")->isVisible());
        window_->workbench().set("task.kind", "ctc");
        type("model.lora", "3");
        QVERIFY(!find<QComboBox>("task.pooling")->isVisible() && find<QLineEdit>("task.strip")->isVisible());
        QVERIFY(find<QLineEdit>("model.lora_rank")->isVisible());
        QVERIFY(find<LayerPicker>("layer picker")->item(1, LayerPicker::Role)->text().startsWith("adapters train"));

        chooseKnownModel("WAV2VEC2_BASE");
        QTRY_COMPARE(find<LayerPicker>("layer picker")->rowCount(), 16);
        QVERIFY(!find<QComboBox>("model.pad_to_window")->isVisible());

        // With no hub to ask, the shape that ships with Headroom serves.
        qputenv("HF_HUB_OFFLINE", "1");
        chooseKnownModel("openai/whisper-large-v3");
        QTRY_COMPARE(find<LayerPicker>("layer picker")->rowCount(), 35);
        qunsetenv("HF_HUB_OFFLINE");
        QVERIFY(find<QComboBox>("model.pad_to_window")->isVisible() && !find<QLineEdit>("model.language")->isVisible());
        QCOMPARE(find<LayerPicker>("layer picker")->item(34, LayerPicker::Role)->text(), "has no weights");
    }

    void aRegressionIsPlottedPredictedScoredAndExported() {
        Experiment experiment = taskExperiment(*scratch_, "regress");
        experiment.model.taps = {"1", "3"};
        train(experiment);
        QCOMPARE(find<LivePlot>("accuracy")->title(), "Concordance");
        QTRY_COMPARE(find<LivePlot>("tap weights")->graph(0)->dataCount(), 2);
        drop(*scratch_ / "audio/0.wav");
        QTRY_COMPARE(predictions().columnCount(), 3);
        QCOMPARE(predictions().headerData(2, Qt::Horizontal).toString(), "valence");

        showPage(4);
        drop(scratch_->write("other.csv", "path,A,valence\naudio/0.wav,1,2\naudio/1.wav,2,1\n"));
        QTRY_VERIFY(text("data status").find("2 clips") != std::string::npos);
        find<QPushButton>("score another corpus")->click();
        type("label map", "A=arousal");
        find<QPushButton>("evaluate")->click();
        QTRY_VERIFY(text("results problem").find("trained on every clip") != std::string::npos);
        find<QCheckBox>("include trained")->click();
        find<QPushButton>("evaluate")->click();
        QTRY_VERIFY(text("scores title").find("has trained on 2 of the") != std::string::npos);
        QTRY_VERIFY(text("results status").starts_with("On 2 clips"));
        results().exportTo(qt((*scratch_ / "out").string()), ExportFormat::Transformers);
        QTRY_VERIFY(text("results status").find("Wav2Vec2ForSequenceClassification") != std::string::npos);
        QVERIFY(fs::exists(*scratch_ / "out/model.safetensors"));
        results().exportTo(qt((*scratch_ / "onnx").string()), ExportFormat::Onnx);
        QTRY_VERIFY(text("results status").find("gives logits") != std::string::npos);
        QVERIFY(fs::exists(*scratch_ / "onnx/model.onnx"));
    }

    void tagsAreScoredAndPredictedOneByOne() {
        train(taskExperiment(*scratch_, "multilabel"));
        QTRY_COMPARE(find<QTableWidget>("class scores")->rowCount(), 3);
        QCOMPARE(find<QTableWidget>("class scores")->horizontalHeaderItem(5)->text(), "Average precision");
        QCOMPARE(find<QTableWidget>("column scores")->horizontalHeaderItem(1)->text(), "Threshold");
        drop(*scratch_ / "audio/0.wav");
        QTRY_COMPARE(predictions().columnCount(), 5);
        QTRY_COMPARE(predictions().rowCount(), 1);
        VERIFY_CONTAINS(predictions().index(0, 1).data().toString().toStdString(), "low");
    }

    void headsAreAddedPlottedScoredAndPredicted() {
        Experiment experiment = headsExperiment(*scratch_);
        experiment.heads.erase(experiment.heads.begin());
        window_->workbench().replace(experiment);
        showPage(1);
        QTRY_VERIFY(find<QComboBox>("add head")->isEnabled());
        for (const char* column : {"arousal", "speaker"}) {
            Q_EMIT find<QComboBox>("add head")->textActivated(column);
        }
        QCOMPARE(find<QComboBox>("heads.arousal.kind")->currentText(), "regress");
        type("heads.arousal.taps", "1, 3");
        type("heads.speaker.weight", "much");
        VERIFY_CONTAINS(text("heads.speaker.weight problem"), "must be a number");
        QVERIFY(find<QComboBox>("train.best")->findText("speaker.accuracy") > 0);
        Q_EMIT find<QComboBox>("train.best")->textActivated("speaker.accuracy");
        find<QPushButton>("remove heads.speaker")->click();
        QVERIFY(window_->workbench().firstRefusal().isEmpty() &&
                window_->workbench().experiment().train.best == "auto");

        QTRY_VERIFY(window_->workbench().modelSpec());
        auto* picker = find<LayerPicker>("layer picker");
        const int top = picker->rowOf(layerBlock(3));
        QCOMPARE(picker->item(top, LayerPicker::Role)->text(), "trains, feeds arousal");
        QCOMPARE(picker->item(top, LayerPicker::Tap)->checkState(), Qt::PartiallyChecked);

        train(window_->workbench().experiment());
        QCOMPARE(find<LivePlot>("loss")->title(), "Total loss");
        for (const char* name : {"pitch.loss", "voice.accuracy", "arousal.concordance"}) {
            QVERIFY2(find<LivePlot>(name)->graph(0)->dataCount() > 0 &&
                         find<LivePlot>(name)->graph(2)->dataCount() == 1,
                     name);
        }
        QTRY_COMPARE(find<QTableWidget>("scored clips")->rowCount(), 5);
        find<QComboBox>("scored head")->setCurrentIndex(1);
        Q_EMIT find<QComboBox>("scored head")->activated(1);
        QTRY_COMPARE(text("headline metric"), "Concordance");
        QVERIFY(find<QTableWidget>("scored clips")->rowCount() == 4 &&
                find<LivePlot>("tap weights")->graph(0)->dataCount() == 2);
        drop(*scratch_ / "audio/0.wav");
        QTRY_COMPARE(predictions().columnCount(), 8);
        QCOMPARE(predictions().headerData(5, Qt::Horizontal).toString(), "voice: Prediction");
    }

    void transcriptsAreShownAndARefusedStartKeepsThem() {
        train(taskExperiment(*scratch_, "ctc"));
        QTRY_COMPARE(find<QLineEdit>("task.targets")->placeholderText(), "text");
        auto* transcripts = find<QTableWidget>("scored clips");
        QTRY_COMPARE(transcripts->rowCount(), 6);
        QVERIFY(transcripts->item(0, 4)->text().toInt() >= transcripts->item(5, 4)->text().toInt());
        QCOMPARE(find<QTableWidget>("error counts")->rowCount(), 3);
        auto* errors = find<QTableWidget>("commonest errors");
        errors->selectRow(0);
        VERIFY_CONTAINS(text("scored clips title"), " with [");
        VERIFY_CONTAINS(find<QTextEdit>("differences")->toPlainText().toStdString(),
                        errors->item(0, 1)->text().toStdString());
        find<QPushButton>("highest loss")->click();

        window_->workbench().set("task.kind", "speaker");
        QTRY_VERIFY(text("model problem").find("An equal error rate needs two speakers") != std::string::npos);
        press("start");
        QTRY_COMPARE(text("run state"), "The run did not start");
        QVERIFY(transcripts->rowCount() == 6 && find<QPushButton>("predict")->isEnabled() &&
                find<LivePlot>("loss")->graph(0)->dataCount() > 0);
    }

    void aFullDiskPausesTheRunUntilThereIsRoom() {
        Experiment experiment = taskExperiment(*scratch_, "classify", {{"intermediate_size", 2048}});
        experiment.train.epochs = 1;
        window_->workbench().replace(experiment);
        QTRY_VERIFY(find<QPushButton>("start button")->isEnabled());
        rlimit limit{};
        getrlimit(RLIMIT_FSIZE, &limit);
        const rlimit tight{400'000, limit.rlim_max};
        QVERIFY(std::signal(SIGXFSZ, SIG_IGN) != SIG_ERR && setrlimit(RLIMIT_FSIZE, &tight) == 0);
        press("start");
        const bool paused =
            QTest::qWaitFor([&] { return text("run state").starts_with("Paused until the disk has room"); }, patience);
        setrlimit(RLIMIT_FSIZE, &limit);
        QVERIFY(paused);
        const auto worker = static_cast<pid_t>(claimantOf(window_->run().folder()).value().process);
        QCOMPARE(prlimit(worker, RLIMIT_FSIZE, &limit, nullptr), 0);
        QTRY_VERIFY(text("run state").starts_with("Finished"));
    }

    void pretrainingHasItsOwnChartsAndItsRunIsPickedAsAModel() {
        train(taskExperiment(*scratch_, "pretrain"));
        for (const char* name : {"loss", "perplexity", "gradient norm", "accuracy"}) {
            QVERIFY2(!find<LivePlot>(name)->isHidden() &&
                         std::isfinite(find<LivePlot>(name)->graph(0)->dataMainValue(2)),
                     name);
        }
        QVERIFY(!find<QPushButton>("predict")->isEnabled());
        find<QPushButton>("fine-tune")->click();
        QVERIFY(window_->workbench().experiment().task.readsClasses() &&
                window_->workbench().experiment().data.hasClasses);
        QTRY_VERIFY(window_->workbench().modelSpec());
        QVERIFY(window_->workbench().modelSpec().value().stored.task.kind == "pretrain");
    }
};

HEADROOM_TEST(TaskPagesTest)
#include "tasks_test.moc"
