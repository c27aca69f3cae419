#include "analysis/cross_validation.h"
#include "layout_faults.h"
#include "runs/event_json.h"
#include "support/watched_run.h"
#include "window_driver.h"

#include <QCheckBox>
#include <QToolButton>

using namespace headroom;
using namespace headroom::test;

/// The Training and Results pages.
class ResultsTest : public QObject, WindowDriver {
    Q_OBJECT

    void click(const char* name) { find<QAbstractButton>(name)->click(); }

    QStringList settingsInView() {
        QStringList names;
        for (const QWidget* widget : widgetsInView(window_.get())) {
            if (widget->objectName().contains('.')) {
                names << widget->objectName();
            }
        }
        names.sort();
        return names;
    }

    void verifyNothingIsClipped() { QTRY_COMPARE(clippingFaults(window_.get()).join('\n'), ""); }

private Q_SLOTS:
    void init() {
        openWindow();
        window_->setGeometry(0, 0, 1366, 700);
    }

    void cleanup() { window_.reset(); }

    void allButFiveSettingsAreFoldedAway() {
        showPage(3);
        const QStringList main = settingsInView();
        QCOMPARE(main.size(), 5);
        type("settings search", "DECAY adamw");
        QCOMPARE(settingsInView(), main + QStringList{"train.weight_decay"});
        type("train.weight_decay", "0.1");
        type("settings search", "no such thing");
        QVERIFY(settingsInView() == main && find<QLabel>("no setting matches")->isVisible());
        find<QLineEdit>("settings search")->clear();
        QCOMPARE(settingsInView(), main + QStringList{"train.weight_decay"});
        reveal(find<QWidget>("checkpoint.steps"));
        QVERIFY(find<QToolButton>("more settings")->isChecked() && settingsInView().size() > 25);
        QTRY_VERIFY(!find<QWidget>("checkpoint.steps")->visibleRegion().isEmpty());
        verifyNothingIsClipped();
    }

    void aVerdictsButtonAppliesItsFix() {
        tones_.train = {.batch = 4, .epochs = 20, .learningRate = 1e-7};
        tones_.data.test = {};
        window_->workbench().replace(tones_);
        train();
        QCOMPARE(text("training verdict"), "Not learning");
        const QCPRange losses = find<LivePlot>("loss")->yAxis->range();
        QVERIFY(losses.lower > 0.4 && losses.contains(window_->run().history().validations.back().scores.of("loss")));
        verifyNothingIsClipped();
        showPage(4);
        QTRY_COMPARE(text("headline chance"), "50.0%");
        verifyNothingIsClipped();
        click("results apply fix");
        QVERIFY(window_->workbench().experiment().train.learningRate == 2e-3 &&
                !find<QPushButton>("training apply fix")->isEnabled());
        train();
        QCOMPARE(text("results verdict"), "No sign of trouble");
        QVERIFY(find<QPushButton>("results apply fix")->isHidden());
    }

    void theProbeStandsBesideTheScore() {
        const fs::path run = *scratch_ / "runs/stored";
        Watched().trainInWorker(tones_, run);
        std::string events = bytesOf(run / "events.jsonl");
        const EvaluationEvent probe{"validation", 0, 0, {6, {{"loss", 0.6}, {"unweighted_accuracy", 0.625}}}};
        scratch_->write(run / "events.jsonl",
                        events.insert(events.find('\n') + 1, dumpJson(toJson(Event(probe))) + "\n"));
        drop(run);
        showPage(4);
        QTRY_COMPARE(text("headline probe"), "62.5%");
        VERIFY_CONTAINS(text("headline probe caption"), "on validation");
        verifyNothingIsClipped();
    }

    void otherScoresLeaveTheExperimentAlone() {
        window_->workbench().replace(tones_);
        train();
        showPage(4);
        QTRY_VERIFY(text("headline interval").starts_with("The test clips."));
        window_->workbench().set("data.filter", "speaker = s1"); // Neither is to go by the open experiment.
        const Experiment open = window_->workbench().experiment();

        click("cross-validate run");
        QTRY_VERIFY(text("headline interval").starts_with("Mean over the test folds."));
        QCOMPARE(foldRunsOf(*scratch_ / "runs/run-1-cv-1").size(), 4U);

        click("score another corpus");
        scratch_->writeAudio("other/a.wav", tone(310, 4000, 16000, 50));
        scratch_->writeAudio("other/b.wav", tone(2900, 4000, 16000, 51));
        type("other column", "kind");
        type("label map", "deep=low");
        click("only its classes");
        type("other corpus",
             qt(scratch_->write("other/new.csv", "path,kind,mood\na.wav,deep,x\nb.wav,high,y\n").string()));
        QTRY_VERIFY(text("headline interval").starts_with("The clips of new.csv."));
        verifyNothingIsClipped();
        QCOMPARE(keyboardFaults(window_.get()).filter("unnamed"), QStringList());
        QVERIFY(window_->workbench().experiment() == open);
        click("own scores");
        QTRY_VERIFY(text("headline interval").starts_with("The test clips."));
    }
};

HEADROOM_TEST(ResultsTest)
#include "results_test.moc"
