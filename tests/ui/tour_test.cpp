#include "base/system.h"
#include "base/units.h"
#include "experiment/experiment_file.h"
#include "layout_faults.h"
#include "ui/workspace/runs_page.h"
#include "window_driver.h"

#include <QDialog>
#include <QScreen>

using namespace headroom;
using namespace headroom::test;

/// Every page and tab, in both themes, in a window that fills the screen. With HEADROOM_SHOTS it saves their pictures
/// in that folder.
class TourTest : public QObject, WindowDriver {
    Q_OBJECT

    QStringList faults_;
    QString theme_;
    int stops_ = 0;

    void look(QWidget* window, const QString& place) {
        QTest::qWait(environment("HEADROOM_SHOTS") ? 250 : 30);
        ++stops_;
        QStringList faults;
        // A theme or a layout settles over several turns of the event loop, which a busy machine spreads out.
        std::ignore = QTest::qWaitFor([&] { return (faults = clippingFaults(window)).isEmpty(); }, 1000);
        if (const QSize room = window->screen()->size(); window->size().boundedTo(room) != window->size()) {
            faults << QString("larger than the screen: %1 x %2").arg(window->width()).arg(window->height());
        }
        if (const auto folder = environment("HEADROOM_SHOTS")) {
            const QString name = QString("%1x-%2-%3.png").arg(window->devicePixelRatio()).arg(theme_, place);
            QVERIFY(window->grab().save(qt(*folder) + "/" + name.toLower().replace(' ', '-')));
        }
        if (theme_ == "light") {
            window->activateWindow();
            QVERIFY(QTest::qWaitForWindowActive(window));
            QStringList unreached; // A control may be off for a moment, while its clip is drawn.
            std::ignore = QTest::qWaitFor([&] { return (unreached = keyboardFaults(window)).isEmpty(); }, 1000);
            faults += unreached;
        }
        for (const QString& fault : faults) {
            if (faults_.filter(fault).isEmpty()) {
                faults_ << place + ": " + fault;
            }
        }
    }

    void lookThrough(QWidget* page, const QString& place) {
        QList<QTabWidget*> inner = page->findChildren<QTabWidget*>();
        auto* tabs = qobject_cast<QTabWidget*>(page);
        inner.removeIf([](const QTabWidget* some) { return !some->isVisible(); });
        tabs = tabs == nullptr && !inner.isEmpty() ? inner.first() : tabs;
        if (tabs == nullptr) {
            look(window_.get(), place);
            return;
        }
        for (int tab = 0; tab < tabs->count(); ++tab) {
            if (tabs->isTabVisible(tab)) {
                tabs->setCurrentIndex(tab);
                lookThrough(tabs->widget(tab), place + "-" + tabs->tabText(tab).section(" (", 0, 0));
            }
        }
        tabs->setCurrentIndex(0);
    }

    void verifyNoFaults() {
        for (const QString& fault : faults_) {
            qWarning("%s", qPrintable(fault));
        }
        QVERIFY(faults_.isEmpty());
    }

    void inBothThemes(const std::function<void()>& walk) {
        for (const char* theme : {"light", "dark"}) {
            theme_ = theme;
            trigger(theme_ + " theme");
            walk();
        }
    }

    void tour(const QString& state) {
        inBothThemes([&] {
            trigger("show welcome");
            look(window_.get(), state + "-welcome");
            trigger("doctor");
            lookThrough(find<QTabWidget>("pages"), state);
        });
    }

private Q_SLOTS:
    void init() {
        faults_.clear();
        stops_ = 0;
        openWindow();
        // What a title bar and a task bar leave.
        window_->setGeometry(QRect({0, 0}, window_->screen()->size() - QSize(0, 68)));
    }

    void cleanup() {
        window_.reset();
        applyTheme(Theme::System);
    }

    void theChecksSeeFaults() {
        QWidget page;
        auto* layout = new QHBoxLayout(&page);
        layout->addWidget(new QLabel("A text that is much too long for its place"));
        layout->addWidget(new QLineEdit);
        layout->itemAt(0)->widget()->setFixedWidth(30);
        page.show();
        page.activateWindow();
        QVERIFY(QTest::qWaitForWindowActive(&page));
        QCOMPARE(clippingFaults(&page).filter("clipped").size(), 1);
        QCOMPARE(keyboardFaults(&page).filter("unnamed").size(), 1);
    }

    void anEmptyWindowIsSound() {
        tour("empty");
        inBothThemes([&] {
            for (const char* action : {"show machine", "sbatch"}) {
                trigger(action);
                QTRY_VERIFY(!window_->machine().task().isBusy());
                const auto dialogs = window_->findChildren<QDialog*>();
                QDialog* dialog = *std::ranges::find_if(dialogs, &QDialog::isVisible);
                look(dialog, action);
                dialog->close();
            }
        });
        verifyNoFaults();
    }

    void aRefusedValueIsShownWhole() {
        theme_ = "dark";
        trigger("dark theme");
        for (const char* key : {"train.learning_rate", "model.dropout", "memory.budget"}) {
            reveal(find<QWidget>(key));
            for (const char* wrong : {"1e-4x", "a value that is long enough to need one more line"}) {
                type(key, wrong);
                QVERIFY(find<QWidget>(QString(key) + " problem")->isVisible());
                look(window_.get(), QString("refused-") + key);
            }
        }
        verifyNoFaults();
    }

    void aWindowFullOfWorkIsSound() {
        scratch_->writeAudio("audio/7.wav", tone(3000, 320'000, 16000, 1));
        tones_.model.taps = {"2", "3"};
        tones_.memory = {.budget = 24 * mebibyte, .strategy = Strategy::Plain};
        saveExperiment(*scratch_ / "tones.toml", tones_);
        drop(*scratch_ / "tones.toml");
        train(); // It runs out of memory, and leaves a report.
        showPage(2);
        inBothThemes([&] { lookThrough(find<QTabWidget>("memory tabs"), "failed"); });
        window_->workbench().set("memory.strategy", "auto");
        window_->workbench().set("memory.budget", "auto");
        window_->workbench().set("device.use", {"cpu", "cpu"});
        train();
        find<QPushButton>("probe")->click();
        QTRY_VERIFY(find<QPushButton>("take best tap")->isVisibleTo(find<QWidget>("probe status")->parentWidget()));
        drop(*scratch_ / "audio/0.wav");
        QTRY_COMPARE(text("predictions status"), "1 row.");
        showPage(4);
        QMimeData log;
        log.setText("CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 15.75 GiB total capacity; 8.10 GiB already "
                    "allocated; 1.20 GiB free; 13.90 GiB reserved in total by PyTorch)");
        drop(log);
        drop(*scratch_ / "runs");
        showPage(5);
        QTRY_COMPARE(find<QAbstractItemView>("run list")->model()->rowCount(), 2);
        dynamic_cast<RunsPage&>(*find<QTabWidget>("pages")->widget(5))
            .choose({*scratch_ / "runs/tones-1", *scratch_ / "runs/tones-2"});
        tour("work");
        QVERIFY(stops_ > 50);
        verifyNoFaults();
    }
};

HEADROOM_TEST(TourTest)
#include "tour_test.moc"
