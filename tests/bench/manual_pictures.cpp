#include "base/system.h"
#include "experiment/experiment_file.h"
#include "setup/examples.h"
#include "ui/search/search_page.h"
#include "ui/window_driver.h"
#include "ui/workspace/runs_page.h"

#include <QLineEdit>
#include <QSlider>
#include <QTableView>

using namespace headroom;
using namespace headroom::test;

/// The pictures of the manual, for packaging/screenshots. It works in the current folder, which holds emodb/clips.tsv.
class ManualPictures : public QObject, WindowDriver {
    Q_OBJECT

    void save(const QString& name) {
        QTRY_VERIFY(!window_->workbench().dataTask().isBusy());
        QTest::qWait(2500); // For the forecast, and for charts that are drawn by a timer.
        QVERIFY(window_->grab().save(QString(HEADROOM_SOURCE_DIR "/docs/images/%1.png").arg(name)));
    }

    void openEmodb() {
        drop(emodb_);
        QTRY_VERIFY(window_->workbench().data());
    }

    fs::path emodb_;

private Q_SLOTS:
    void initTestCase() {
        qputenv("HEADROOM_CACHE", (fs::current_path() / "cache").c_str()); // The Memory page shows it.
        emodb_ = copyExample("emodb", fs::current_path());
    }

    void init() {
        openWindow();
        window_->workbench().setRunsFolder(fs::current_path() / "runs");
        window_->resize(1366, 768);
        trigger("light theme");
    }

    void cleanup() { window_.reset(); }

    void longClips() {
        trigger("example long-clips");
        showPage(2);
        type("stated clips", "32 clips of 25 s");
        QTRY_VERIFY(text("verdict").starts_with("Fits"));
        save("memory");
    }

    void demo() {
        drop(makeDemo(fs::current_path() / "demo", {}));
        QList<fs::path> runs;
        for (const int tap : {1, 2}) {
            window_->workbench().set("model.taps", tap);
            train();
            runs << window_->run().folder();
        }
        window_->workbench().set("device.use", {"cpu", "cpu"});
        train();
        reveal(find<QWidget>("tick cpu"));
        find<QTabWidget>("run views")->setCurrentIndex(1);
        save("lanes");
        showPage(5);
        QTest::qWait(1000);
        dynamic_cast<RunsPage&>(*find<QTabWidget>("pages")->widget(5)).choose({runs.begin(), runs.end()});
        save("runs");
    }

    void probe() {
        openEmodb();
        find<QTableView>("clips")->selectRow(3);
        save("data");
        showPage(1);
        find<QPushButton>("probe")->click();
        QTRY_VERIFY_WITH_TIMEOUT(find<QPushButton>("probe")->isHidden(), 20 * patience); // Once the taps are timed.
        save("model");
    }

    void map() {
        openEmodb();
        window_->workbench().set("model.source", "openai/whisper-small");
        QTRY_VERIFY(find<QPushButton>("draw map")->isEnabled() && !window_->workbench().modelTask().isBusy());
        reveal(find<QWidget>("map"));
        find<QPushButton>("draw map")->click();
        QTRY_VERIFY_WITH_TIMEOUT(find<QPushButton>("save map")->isEnabled(), 20 * patience);
        find<QSlider>("map tap")->setValue(3);
        QTRY_VERIFY(find<QPushButton>("save map")->isEnabled());
        save("map");
    }

    void training() {
        openEmodb();
        train();
        save("training");
        showPage(2);
        find<QTabWidget>("memory tabs")->setCurrentIndex(1);
        QTRY_VERIFY(find<QPushButton>("the peak")->isEnabled());
        find<QPushButton>("the peak")->click();
        save("timeline");
    }

    /// With the run of training(), on clips of a test speaker that have pauses between them.
    void predict() {
        std::vector<float> samples;
        for (const char* clip : {"a01Nb", "a02Ac", "a02Ta", "a04Wa", "a05Lb", "a07Eb", "a07Fa", "b01Na", "b02Wc",
                                 "b03Tc", "b09Fa", "b10Lc"}) {
            samples.resize(samples.size() + 12000);
            std::ranges::copy(readMono(fs::path(std::string("emodb/audio/15") + clip + ".flac"), 16000),
                              std::back_inserter(samples));
        }
        drop(fs::current_path() / "runs/emodb-1");
        showPage(8);
        QTRY_VERIFY(text("predictions hint").starts_with("Drop"));
        drop(scratch_->writeAudio("interview.wav", samples));
        QTRY_VERIFY(text("predictions status").ends_with(" rows."));
        find<QTableView>("predictions")->selectRow(3);
        save("predict");
    }

    void search() {
        drop(fs::current_path() / "emodb/clips.tsv");
        window_->workbench().set("model.source", "openai/whisper-small");
        trigger("find best");
        find<QPushButton>("auto start")->click();
        QTRY_VERIFY_WITH_TIMEOUT(!window_->findChild<SearchPage*>()->isSearching(), 20 * patience);
        save("auto");
        find<QPushButton>("auto results")->click();
        save("results");
    }

    void doctor() {
        QMimeData log;
        log.setText(
            "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.50 GiB. GPU 0 has a total capacity "
            "of 15.77 GiB of which 812.00 MiB is free. Including non-PyTorch memory, this process has 14.97 GiB "
            "memory in use. Of the allocated memory 9.62 GiB is allocated by PyTorch, and 4.96 GiB is reserved "
            "by PyTorch but unallocated.");
        drop(log);
        save("doctor");
    }
};

HEADROOM_TEST(ManualPictures)
#include "manual_pictures.moc"
