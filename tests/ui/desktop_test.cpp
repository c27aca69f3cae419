#include "base/system.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "setup/examples.h"
#include "window_driver.h"

#include <QClipboard>
#include <QDBusConnection>
#include <QDockWidget>
#include <QLineEdit>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QProcess>
#include <QScrollBar>
#include <QTextBrowser>

using namespace headroom;
using namespace headroom::test;

/// The desktop's side of notifications.
class NotificationServer : public QObject {
    Q_OBJECT
    Q_CLASSINFO("D-Bus Interface", "org.freedesktop.Notifications")

public:
    QStringList shown;

public Q_SLOTS:
    // NOLINTNEXTLINE(readability-identifier-naming): the protocol's name.
    uint Notify(const QString& /*program*/, uint /*replaces*/, const QString& /*icon*/, const QString& title,
                const QString& text, const QStringList& /*actions*/, const QVariantMap& /*hints*/, int /*time*/) {
        shown << title + ": " + text;
        return 1;
    }
};

/// What is expected of any desktop program.
class DesktopTest : public QObject, WindowDriver {
    Q_OBJECT

    const Experiment& experiment() { return window_->workbench().experiment(); }

    fs::path openTones() {
        fs::path file = *scratch_ / "tones.toml";
        saveExperiment(file, tones_);
        drop(file);
        return file;
    }

    void pressKeys(Qt::Key key, Qt::KeyboardModifiers modifiers) {
        window_->activateWindow();
        QVERIFY(QTest::qWaitForWindowActive(window_.get()));
        QTest::keyClick(window_->windowHandle(), key, modifiers);
    }

private Q_SLOTS:
    void init() {
        QSettings(QSettings::IniFormat, QSettings::UserScope, "headroom", "window").clear();
        openWindow();
    }

    void cleanup() {
        window_.reset();
        applyTheme(Theme::System);
    }

    void anExampleTakesTheUsersOwnData() {
        window_->showWelcome();
        find<QPushButton>("example uneven-clips")->click();
        QVERIFY(!find<QWidget>("welcome")->isVisible() && !window_->isWindowModified());
        QVERIFY(experiment().data.sources.empty() && window_->workbench().file().empty());
        window_->workbench().set("model.source", tones_.model.source);
        drop(*scratch_ / "clips.csv");
        QCOMPARE(experiment().train.batch, 64);
        train();
        QVERIFY(text("run state").starts_with("Finished"));
    }

    void ownDataDoesNotInheritTheDemo() {
        Experiment demo = tones_;
        demo.model.source = demoFolder() / "model";
        window_->workbench().replace(demo, demoFolder() / "experiment.toml");
        drop(*scratch_ / "audio");
        QVERIFY(experiment().model.source.empty() && window_->workbench().file().empty());
        QCOMPARE(experiment().train.batch, TrainSettings().batch);
        trigger("undo");
        QVERIFY(experiment() == demo);
    }

    void startWaitsForTheDemo() {
        openTones();
        trigger("demo");
        trigger("start");
        QVERIFY(!window_->run().isActive());
        VERIFY_CONTAINS(text("run problem"), "The demo is still being created");
    }

    void anotherExperimentStartsClean() {
        openTones();
        train();
        type("stated clips", "8 clips of 20 s");
        trigger("example uneven-clips");
        QCOMPARE(text("run state"), "No run yet");
        QVERIFY(window_->forecaster().statedClips().isEmpty() && !window_->run().history().start);
        type("stated clips", "8 clips of 20 s");
        drop(*scratch_ / "clips.csv");
        QVERIFY(window_->forecaster().statedClips().isEmpty() && find<QLineEdit>("stated clips")->text().isEmpty());
    }

    void everyWayInLeavesTheWelcomePage() {
        for (const fs::path& path : {*scratch_ / "clips.csv", *scratch_ / "model", openTones(),
                                     scratch_->write("job.log", "RuntimeError: CUDA out of memory.")}) {
            trigger("show welcome");
            QVERIFY(find<QWidget>("welcome")->isVisible());
            answering(QMessageBox::DestructiveRole, [&] { drop(path); });
            QVERIFY2(find<QWidget>("pages")->isVisible(), path.c_str());
        }
    }

    void dataThatIsDroppedOnTheDoctorIsStillData() {
        for (const fs::path& path : {*scratch_ / "clips.csv", *scratch_ / "audio"}) {
            trigger("doctor");
            drop(path);
            QCOMPARE(experiment().data.sources.at(0), path.string());
        }
    }

    void recentWorkIsThereNextTime() {
        const fs::path file = openTones();
        train();
        reopenWindow();
        auto* recent = find<QListWidget>("recent");
        QVERIFY(recent->count() == 2 && recent->item(0)->text().startsWith("Run tones-1"));
        emit recent->itemActivated(recent->item(1));
        QCOMPARE(window_->workbench().file(), file);
        fs::remove(file);
        reopenWindow();
        QCOMPARE(find<QListWidget>("recent")->count(), 1);
    }

    void undoGoesBackThroughEveryKindOfEdit() {
        openTones();
        std::vector<Experiment> states{experiment()};
        showPage(3);
        type("train.batch", "7");
        states.push_back(experiment());
        window_->workbench().set("model.taps", 2);
        states.push_back(experiment());
        drop(*scratch_ / "audio");
        states.push_back(experiment());
        showPage(3);
        find<QLineEdit>("train.batch")->setFocus(); // A field that holds no typing leaves the keys to the window.
        for (std::size_t state = 3; state-- > 0;) {
            pressKeys(Qt::Key_Z, Qt::ControlModifier);
            QVERIFY(experiment() == states[state]);
        }
        QVERIFY(!window_->isWindowModified() && !find<QAction>("undo")->isEnabled());
        QCOMPARE(find<QLineEdit>("train.batch")->text(), "5");
        pressKeys(Qt::Key_Z, Qt::ControlModifier | Qt::ShiftModifier);
        QVERIFY(experiment() == states[1] && window_->isWindowModified());
    }

    void asksBeforeUnsavedChangesAreLost() {
        const fs::path file = openTones();
        window_->workbench().set("train.batch", 7);
        for (const char* action : {"new", "example long-clips", "quit"}) {
            QVERIFY(answering(QMessageBox::RejectRole, [&] { trigger(action); }));
            QVERIFY(experiment().train.batch == 7 && window_->isVisible());
        }
        QVERIFY(answering(QMessageBox::AcceptRole, [&] { trigger("quit"); }));
        QVERIFY(loadExperiment(file).train.batch == 7 && !window_->isVisible());
    }

    void remembersItsLayoutAndTheme() {
        window_->restore();
        window_->resize(1201, 701);
        trigger("show log");
        trigger("dark theme");
        QTRY_COMPARE(window_->windowHandle()->size(), QSize(1201, 701));
        window_->close();
        applyTheme(Theme::Light);
        reopenWindow();
        QVERIFY(!find<QDockWidget>("log pane")->isVisible());
        window_->restore();
        QTRY_COMPARE(window_->size(), QSize(1201, 701));
        QVERIFY(find<QDockWidget>("log pane")->isVisible());
        QTRY_VERIFY(window_->palette().color(QPalette::Window).lightness() < 100);
    }

    void noTwoCommandsShareAShortcut() {
        QSet<QKeySequence> taken;
        for (const QAction* action : window_->findChildren<QAction*>()) {
            for (const QKeySequence& keys : action->shortcuts()) {
                QVERIFY2(!taken.contains(keys), qPrintable(action->text()));
                taken << keys;
            }
        }
        pressKeys(Qt::Key_3, Qt::ControlModifier);
        QCOMPARE(find<QTabWidget>("pages")->currentIndex(), 2);
    }

    void everySettingsHelpTellsOfMemoryAndResults() {
        int settings = 0;
        for (const Key& key : experimentKeys()) {
            for (const QWidget* editor : window_->findChildren<QWidget*>(qt(key.name))) {
                ++settings;
                QVERIFY2(editor->toolTip().contains("Memory:") && editor->toolTip().contains("Results:"),
                         key.name.c_str());
                QCOMPARE(editor->whatsThis(), editor->toolTip());
            }
        }
        QVERIFY(settings > 50);
    }

    void copiesTheCommandLine() {
        const fs::path file = openTones();
        window_->workbench().set("train.batch", 7);
        trigger("copy command");
        VERIFY_CONTAINS(QApplication::clipboard()->text().toStdString(),
                        "headroom-cli train " + file.string() + " --set train.batch=7 --out ");
    }

    void theEndOfARunIsNotifiedAndLogged() {
        QProcess bus;
        const QString address = "unix:path=" + qt((*scratch_ / "bus").string());
        bus.start("dbus-daemon", {"--session", "--print-address", "--address=" + address});
        if (!bus.waitForReadyRead()) {
            QSKIP("dbus-daemon is not installed.");
        }
        NotificationServer server;
        QDBusConnection desktop = QDBusConnection::connectToBus(address, "desktop");
        QVERIFY(desktop.registerService("org.freedesktop.Notifications") &&
                desktop.registerObject("/org/freedesktop/Notifications", &server, QDBusConnection::ExportAllSlots));
        qputenv("DBUS_SESSION_BUS_ADDRESS", address.toUtf8());
        const auto leave = qScopeGuard([&] {
            qputenv("DBUS_SESSION_BUS_ADDRESS", "disabled:");
            bus.terminate();
            bus.waitForFinished();
        });
        openTones();
        train();
        QTRY_COMPARE(server.shown, QStringList{"tones-1: Finished after 9 steps"});
        VERIFY_CONTAINS(find<QPlainTextEdit>("log lines")->toPlainText().toStdString(), "tones-1: Finished after 9");

        QSignalSpy ended(&window_->run(), &RunController::ended);
        drop(window_->run().folder()); // Looking at a run is no news.
        QVERIFY(ended.wait(patience));
        QTest::qWait(100);
        QCOMPARE(server.shown.size(), 1);
    }

    void clearsACacheOnlyWithConsent() {
        QTRY_VERIFY(!window_->machine().task().isBusy());
        const fs::path file = ownCacheFolder() / "soundings" / "some";
        fs::create_directories(file.parent_path());
        writeAtomically(file, "bytes");
        trigger("show machine");
        QTRY_VERIFY(!window_->machine().task().isBusy());
        VERIFY_CONTAINS(text("machine verdict"), "Training uses the");
        QVERIFY(answering(QMessageBox::RejectRole, [&] { find<QPushButton>("clear soundings")->click(); }));
        QVERIFY(!window_->machine().task().isBusy() && fs::exists(file));
        answering(QMessageBox::AcceptRole, [&] { find<QPushButton>("clear soundings")->click(); });
        QTRY_VERIFY(text("machine activity").starts_with("Cleared soundings"));
        QVERIFY(!fs::exists(file));
    }

    void saysWhenLibTorchIsMissing() {
        QTRY_VERIFY(window_->machine().report());
        QVERIFY(!find<QWidget>("torch banner")->isVisible());
        const QByteArray before = qgetenv("HEADROOM_TORCH");
        const auto restore = qScopeGuard([&] { qputenv("HEADROOM_TORCH", before); });
        qputenv("HEADROOM_TORCH", (*scratch_ / "nowhere").c_str());
        window_->machine().examine();
        QTRY_VERIFY(find<QWidget>("torch banner")->isVisible());
        find<QPushButton>("set up torch")->click();
        VERIFY_CONTAINS(text("machine verdict"), "nowhere, which holds no");
        QTRY_VERIFY(!window_->machine().task().isBusy());
    }

    void showsTheManual() {
        trigger("show cases");
        VERIFY_CONTAINS(find<QTextBrowser>("manual")->toPlainText().toStdString(), "Long clips");
        auto* manual = find<QTextBrowser>("manual");
        manual->setSource(manual->source().resolved(QUrl("resume.md#a-full-disk")));
        const int heading = manual->verticalScrollBar()->value();
        manual->moveCursor(QTextCursor::Start);
        QVERIFY(heading > 0 && manual->find("A full disk"));
    }
};

HEADROOM_TEST(DesktopTest)
#include "desktop_test.moc"
