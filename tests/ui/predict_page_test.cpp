#include "support/pretrained.h"
#include "ui/data/clip_plot.h"
#include "ui/data/player.h"
#include "ui/layout_faults.h"
#include "ui/window_driver.h"

using namespace headroom;
using namespace headroom::test;

class PredictPageTest : public QObject, WindowDriver {
    Q_OBJECT

    /// Takes a buffer's worth, and never plays it.
    struct FullSpeaker : Speaker {
        explicit FullSpeaker(std::vector<float>& into) : heard(into) {}
        [[nodiscard]] std::size_t room() const override { return 4000 - heard.size(); }
        void write(std::span<const float> samples) override {
            heard.insert(heard.end(), samples.begin(), samples.end());
        }
        [[nodiscard]] double playedSeconds() const override { return 0; }
        std::vector<float>& heard;
    };

    std::string cell(int row, int column) { return predictions().index(row, column).data().toString().toStdString(); }

    /// Through the dialog, with the name that it suggests for that format.
    void saveAs(const QString& filter) {
        QCoreApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
        QTimer::singleShot(0, [filter] {
            auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget());
            dialog->selectNameFilter(filter);
            Q_EMIT dialog->filterSelected(filter);
            static_cast<QDialog*>(dialog)->accept();
        });
        find<QPushButton>("save predictions")->click();
        QTRY_VERIFY(text("predictions status").starts_with("Saved"));
    }

private Q_SLOTS:
    void initTestCase() {
        openWindow();
        Experiment experiment = pitchExperiment(*scratch_);
        setKey(experiment, "train.epochs", 0);
        window_->workbench().replace(experiment);
        showPage(8);
        VERIFY_CONTAINS(text("predictions hint"), "Train or open a run");
        train();
        showPage(8);
    }

    void cleanupTestCase() { window_.reset(); }

    void aDroppedFolderBecomesASavedTable() {
        scratch_->write("audio/high/broken.wav", "no audio");
        drop(*scratch_ / "audio/high");
        QTRY_VERIFY(text("predictions status").starts_with("24 rows."));
        VERIFY_CONTAINS(text("predictions status"), "broken.wav");
        QTRY_VERIFY(text("calibration").find("on 12 validation clips") != std::string::npos);
        QVERIFY(find<LivePlot>("reliability")->graph(2)->dataCount() > 0);
        find<QSpinBox>("unsure below")->setValue(100);
        QCOMPARE(cell(0, 1), "high (unsure)");
        VERIFY_CONTAINS(text("unsure effect"), "100.0% of the test answers are unsure");
        saveAs("CSV (*.csv)");
        const Table table = parseDelimited(bytesOf(*scratch_ / "audio/high-predictions.csv"), "saved.csv");
        QVERIFY(table.rows() == 24 && table.cell(0, 1) == "high" && table.cell(0, 3) == "true");
        QVERIFY(table.find("middle") && fs::exists(table.cell(23, 0)));
        find<QSpinBox>("unsure below")->setValue(0);
    }

    void aLongRecordingIsDrawnPlayedAndExported() {
        std::vector<float> samples;
        for (int turn = 0; turn < 8; ++turn) {
            samples.resize(samples.size() + 16000);
            std::ranges::copy(tone(turn % 2 == 0 ? 900 : 1950, 48000, 16000, 1), std::back_inserter(samples));
        }
        drop(scratch_->writeAudio("talk.wav", samples));
        QTRY_VERIFY(text("predictions status").starts_with("8 rows."));
        QVERIFY(cell(1, 1) == "0:05.00" && cell(1, 3) == "high" && cell(2, 3) == "low");
        auto* plot = find<ClipPlot>("predicted plot");
        QTRY_COMPARE(plot->xAxis->range().upper, 32);
        plot->replot();
        const QImage picture = plot->grab().toImage();
        const auto barAt = [&](double seconds, int strip) {
            const QCPAxis* axis = qobject_cast<QCPAxisRect*>(plot->plotLayout()->element(1, 0))->axis(QCPAxis::atLeft);
            int height = 0;
            for (int y = qRound(axis->coordToPixel(strip)); y < qRound(axis->coordToPixel(strip + 1)); ++y) {
                height += picture.pixelColor(qRound(plot->xAxis->coordToPixel(seconds)), y) == inkColor(Ink::Blue, plot)
                              ? 1
                              : 0;
            }
            return height;
        };
        QVERIFY(barAt(6.5, 0) > barAt(6.5, 1) && barAt(10.5, 1) > barAt(10.5, 0) + 5 &&
                barAt(8.5, 0) + barAt(8.5, 1) == 0);
        QCOMPARE(clippingFaults(window_.get()), QStringList());

        Q_EMIT plot->picked(14);
        auto* table = find<QTableView>("predictions");
        QCOMPARE(table->currentIndex().row(), 3);
        std::vector<float> heard;
        find<Player>("predicted player")->openSpeaker = [&](int) { return std::make_unique<FullSpeaker>(heard); };
        Q_EMIT table->doubleClicked(table->currentIndex());
        find<QPushButton>("play predicted")->click();
        QVERIFY(std::ranges::equal(heard, std::span(samples).subspan(13UL * 16000, 4000)));
        saveAs("Praat TextGrid (*.TextGrid)");
        VERIFY_CONTAINS(bytesOf(*scratch_ / "talk.TextGrid"),
                        "xmin = 5 \n            xmax = 8 \n            text = \"high\"");
    }

    void aBadModelIsNamedAndTheRowsStay() {
        find<QLineEdit>("predict model")->setText(qt((*scratch_ / "model").string()));
        find<QPushButton>("predict again")->click();
        QTRY_VERIFY(text("predictions problem").find("no trained head") != std::string::npos);
        QCOMPARE(predictions().rowCount(), 8);
        QCOMPARE(text("predictions status"), "8 rows from before.");
    }
};

HEADROOM_TEST(PredictPageTest)
#include "predict_page_test.moc"
