#include "layout_faults.h"
#include "remote/install.h"
#include "remote/mirror.h"
#include "runs/run_folder.h"
#include "runs/server_record.h"
#include "support/logs.h"
#include "support/loopback_server.h"
#include "ui/data/clip_plot.h"
#include "ui/data/player.h"
#include "window_driver.h"

#include <QListWidget>
#include <QPlainTextEdit>

using namespace headroom;
using namespace headroom::test;

class ServerWindowTest : public QObject, WindowDriver {
    Q_OBJECT

    struct ListeningSpeaker : Speaker {
        explicit ListeningSpeaker(std::size_t& into) : heard(into) {}
        [[nodiscard]] std::size_t room() const override { return 1000 - heard; }
        void write(std::span<const float> samples) override { heard += samples.size(); }
        [[nodiscard]] double playedSeconds() const override { return 0; }
        std::size_t& heard;
    };

    std::unique_ptr<LoopbackServer> lab_;

    const RunHistory& history() { return window_->run().history(); }
    void click(const QString& button) { find<QPushButton>(button)->click(); }
    bool shows(const QString& label, const std::string& part) { return text(label).find(part) != std::string::npos; }

    void look(QWidget* shown, const QString& name) {
        QTRY_COMPARE(clippingFaults(shown), QStringList());
        if (const QString folder = qEnvironmentVariable("HEADROOM_PICTURES"); !folder.isEmpty()) {
            QTest::qWait(500);
            shown->grab().save(folder + "/" + name + ".png");
        }
    }

    void connectWith(const fs::path& program) {
        find<QLineEdit>("server program")->setText(qt(program.string()));
        click("connect server");
        QTRY_VERIFY(find<QPushButton>("connect server")->text() != "Stop");
    }

    void browseTo(const fs::path& folder, const QString& entry) {
        QTRY_VERIFY(find<QPushButton>("choose on server")->isEnabled());
        find<QLineEdit>("server path")->setText(qt(folder.string()));
        QTest::keyClick(find<QLineEdit>("server path"), Qt::Key_Return);
        auto* entries = find<QListWidget>("server entries");
        QTRY_COMPARE(entries->findItems(entry, Qt::MatchExactly).size(), 1);
        entries->setCurrentItem(entries->findItems(entry, Qt::MatchExactly).first());
        look(find<QDialog>("server browser"), "server-browser");
        click("choose on server");
        QTRY_VERIFY(window_->findChild<QDialog*>("server browser") == nullptr);
    }

private Q_SLOTS:
    void init() {
        if (const char* why = LoopbackServer::whyAbsent()) {
            QSKIP(why);
        }
        lab_ = std::make_unique<LoopbackServer>();
        openWindow();
    }

    void cleanup() {
        window_.reset();
        QVERIFY(!lab_ || !lab_->wasInjected());
        lab_.reset();
    }

    void aRunSurvivesThreeCutsAndAClosedWindow() {
        const fs::path data = *scratch_ / oddName;
        fs::create_directory(data);
        for (const char* name : {"clips.csv", "audio"}) {
            fs::rename(*scratch_ / name, data / name);
        }
        tones_.data.sources = {data / "clips.csv"};
        tones_.train.epochs = 100'000;
        tones_.notes = oddName;
        window_->workbench().replace(tones_);
        window_->workbench().setRunsFolder(data / "runs");
        trigger("choose server");
        QCOMPARE(find<QComboBox>("server host")->currentText(), "lab");
        find<QComboBox>("server data")->setCurrentIndex(static_cast<int>(DataPlace::Copy));
        find<QLineEdit>("server folder")->setText(oddName);
        connectWith(lab_->addProgram(oddName, fmt::format("exec '{}' \"$@\"", LoopbackServer::server().program)));
        QCOMPARE(text("server problem"), "");
        look(find<QDialog>("server dialog"), "server-dialog");
        click("use server");
        QTRY_VERIFY(window_->forecaster().forecast() != nullptr && !window_->forecaster().isBusy());
        QCOMPARE(find<QAction>("start")->text(), "Start on lab");
        press("start");
        QTRY_VERIFY(history().stepsDone() > 0 || !window_->run().isActive());
        QCOMPARE(text("run problem"), "");
        const fs::path mirror = window_->run().folder();
        const RunFolder there(openMirror(mirror).folder);
        QCOMPARE(there.root().parent_path(), lab_->home() / oddName / "runs");

        for (int cut = 0; cut < 3; ++cut) {
            lab_->cut();
            QTRY_VERIFY(shows("run warning", "The run goes on there"));
            const std::int64_t seen = history().stepsDone();
            const auto written = fs::file_size(there.eventsFile());
            QTRY_VERIFY(fs::file_size(there.eventsFile()) > written + 4000);
            look(window_.get(), "server-link-lost");
            lab_->restore();
            QTRY_VERIFY(history().stepsDone() > seen && window_->run().linkTrouble().isEmpty());
        }
        press("pause");
        QTRY_VERIFY(shows("run state", "On lab. Paused"));
        verifyWholeHistory();

        reopenWindow();
        drop(mirror);
        QTRY_VERIFY(shows("run state", "On lab. Paused") && window_->run().isPauseRequested());
        QCOMPARE(window_->workbench().serverChoice().host(), "lab");
        const std::int64_t paused = history().stepsDone();
        press("pause");
        QTRY_VERIFY(history().stepsDone() > paused);
        look(window_.get(), "server-training");
        stopRun();
        const std::int64_t stopped = history().stepsDone();
        trigger("resume");
        QTRY_VERIFY(history().stepsDone() > stopped);
        stopRun();
        verifyWholeHistory();
        QCOMPARE(history().stepsDone(), there.record()["summary"]["steps"].get<std::int64_t>());
        QVERIFY(bytesOf(RunFolder(mirror).eventsFile()) == bytesOf(there.eventsFile()));
        QVERIFY(bytesOf(RunFolder(mirror).traceFile()) == bytesOf(there.traceFile()));
        QVERIFY(!history().timeline.points().empty() && !isStillOnServer(mirror));
        QCOMPARE(RunFolder(mirror).experiment().data.sources, tones_.data.sources);
        QCOMPARE(there.experiment().notes, oddName);

        showPage(4);
        QVERIFY(!find<QPushButton>("export model")->isEnabled());
        look(window_.get(), "server-results");
        click("bring model");
        QTRY_VERIFY(find<QPushButton>("export model")->isEnabled());
        QVERIFY(bytesOf(*RunFolder(mirror).bestCheckpoint() / RunFolder::weightsName) ==
                bytesOf(*there.bestCheckpoint() / RunFolder::weightsName));
    }

    void dataThereIsBrowsedAuditedHeardAndTrainedOn() {
        scratch_->writeAudio("audio/7.wav", std::vector<float>(8000));
        fs::create_directory(lab_->home() / oddName);
        for (const char* name : {"clips.csv", "audio"}) {
            fs::rename(*scratch_ / name, lab_->home() / oddName / name);
        }
        Server server = LoopbackServer::server();
        server.data = DataPlace::There; // Both ends have one disk.
        window_->workbench().serverChoice().choose(server);
        click("open data on server");
        browseTo(lab_->home() / oddName, "clips.csv");
        window_->workbench().dataStore().audit();
        QTRY_VERIFY(window_->workbench().data() && window_->workbench().data()->depth == Depth::Decoded);
        VERIFY_CONTAINS(text("data status"), "Table on lab: 24 clips");
        QVERIFY(std::ranges::count(window_->workbench().data()->findings, "silent", &Finding::kind) == 1);
        std::size_t heard = 0;
        find<Player>("clip player")->openSpeaker = [&](int) { return std::make_unique<ListeningSpeaker>(heard); };
        find<QTableView>("clips")->selectRow(3);
        QTRY_VERIFY(find<QPushButton>("play")->isEnabled());
        click("play");
        QTRY_VERIFY(heard > 0);
        click("play");
        look(window_.get(), "server-data");

        window_->workbench().edit([&](Experiment& experiment) {
            tones_.data.sources = experiment.data.sources;
            experiment = tones_;
        });
        train();
        QCOMPARE(history().end.value().status, RunStatus::Finished);
        QVERIFY(!fs::exists(lab_->home() / ".local/share/headroom/copies"));
        trigger("find best");
        click("auto start");
        QTRY_VERIFY(shows("auto problem", "The data is on lab"));
    }

    void anotherVersionIsReplacedWithConsentAndAChangedKeyIsRefused() {
        lab_->writeArchive(resolvePath("~/Downloads") / clusterArchiveName());
        trigger("choose server");
        connectWith({});
        VERIFY_CONTAINS(text("server problem"), "lab: has no Headroom that runs");
        connectWith(lab_->addProgram("old", "echo Headroom 0.0.9"));
        VERIFY_CONTAINS(text("server problem"), "lab: has Headroom 0.0.9, and this is Headroom " HEADROOM_VERSION);
        QVERIFY(!find<QPushButton>("use server")->isEnabled());
        look(find<QDialog>("server dialog"), "server-version");
        const fs::path installed = lab_->home() / ".local/share/headroom/programs" / HEADROOM_VERSION;
        QVERIFY(answering(QMessageBox::RejectRole, [&] { click("install on server"); }));
        QVERIFY(!fs::exists(installed.parent_path()));
        QVERIFY(answering(QMessageBox::AcceptRole, [&] { click("install on server"); }));
        QTRY_VERIFY(find<QPushButton>("use server")->isEnabled());
        QVERIFY(fs::exists(installed / "bin/headroom-cli"));

        lab_->changeHostKey();
        connectWith({});
        VERIFY_CONTAINS(text("server problem"), "lab: its host key has changed");
        QVERIFY(!find<QPushButton>("use server")->isEnabled() && find<QPushButton>("install on server")->isHidden());
    }

    void aScriptIsWatchedAndALogIsDiagnosedThere() {
        const fs::path folder = lab_->home() / oddName;
        fs::create_directory(folder);
        writeAtomically(folder / "slurm-1.out", oldMessage({0.25, 24, 3, 3.25, 0}));
        window_->workbench().serverChoice().choose(LoopbackServer::server());
        trigger("doctor");
        click("open log on server");
        browseTo(folder, "slurm-1.out");
        QTRY_VERIFY(find<QPushButton>("copy diagnosis")->isEnabled());
        VERIFY_CONTAINS(find<QPlainTextEdit>("doctor log")->toPlainText().toStdString(), "CUDA out of memory");

        if (!fs::exists(HEADROOM_TORCH_DIR "/__init__.py")) {
            QSKIP("This LibTorch has no Python side.");
        }
        writeAtomically(folder / "train.py",
                        "import time, torch\nkept = torch.nn.Linear(900, 900)(torch.ones(9, 900))\n"
                        "print('waiting')\ntime.sleep(300)\n");
        trigger("watch");
        click("choose script");
        browseTo(folder, "train.py");
        click("watch script");
        QTRY_COMPARE(find<QPlainTextEdit>("script output")->toPlainText().right(7), "waiting");
        lab_->cut();
        QTRY_VERIFY(shows("script status", "lab"));
        click("stop script");
        lab_->restore();
        QTRY_VERIFY(!window_->script().state().isAlive);
        QCOMPARE(text("script problem"), "");
        QVERIFY(!window_->script().lanes().empty() && !isStillOnServer(window_->script().folder()));
    }

private:
    void stopRun() {
        press("stop");
        QTRY_VERIFY(!window_->run().isActive());
        QCOMPARE(history().end.value().status, RunStatus::Stopped);
    }

    /// The history is folded from the events as they came, over whichever links.
    void verifyWholeHistory() {
        RunHistory original;
        RunFolder(openMirror(window_->run().folder()).folder).readEvents([&](const Event& event) {
            original.add(event);
        });
        QCOMPARE(history().steps.size(), original.steps.size());
        QCOMPARE(history().validations.size(), original.validations.size());
        QCOMPARE(history().memory.size(), original.memory.size());
        for (std::size_t step = 0; step < original.steps.size(); ++step) {
            QVERIFY(history().steps[step].step == std::int64_t(step) + 1 &&
                    history().steps[step].loss == original.steps[step].loss);
        }
    }
};

HEADROOM_TEST(ServerWindowTest)
#include "server_test.moc"
