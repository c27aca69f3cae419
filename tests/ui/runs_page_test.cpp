#include "runs/folder_claim.h"
#include "support/watched_run.h"
#include "ui/data/player.h"
#include "ui/model/interval_delegate.h"
#include "ui/model/layer_picker.h"
#include "ui/workspace/run_list.h"
#include "ui/workspace/runs_page.h"
#include "window_driver.h"

#include <csignal>

using namespace headroom;
using namespace headroom::test;

class RunsPageTest : public QObject, WindowDriver {
    Q_OBJECT

    RunList& list() { return *find<RunList>("run list"); }
    RunsPage& page() { return *window_->findChild<RunsPage*>(); }
    void click(const char* name) { find<QPushButton>(name)->click(); }
    void showTab(int tab) { find<QTabWidget>("run tabs")->setCurrentIndex(tab); }

    void useTones() {
        window_->workbench().replace(tones_);
        QTRY_VERIFY(window_->workbench().data() && window_->workbench().modelSpec());
    }

    /// The second has markup wherever it can.
    void makeTwoRuns() {
        Watched().trainInWorker(tones_, *scratch_ / "runs/first");
        Experiment other = tones_;
        other.model.taps = {"1"};
        other.notes = "<b>bold</b>";
        Watched().trainInWorker(other, *scratch_ / "runs/<u>second");
        drop(*scratch_ / "runs");
        QTRY_COMPARE(list().runs().size(), 2U);
    }

private Q_SLOTS:
    void init() { openWindow(); }

    void cleanup() {
        window_.reset();
        requestStop(*scratch_ / "runs/.queue");
        for (const RunEntry& run : listRuns(*scratch_ / "runs")) {
            requestStop(run.folder);
            awaitRelease(run.folder, {});
        }
    }

    void aProbeIsDrawnInThePickerAndOneClickTakesIt() {
        useTones();
        showPage(1);
        auto* picker = find<LayerPicker>("layer picker");
        QVERIFY(picker->isColumnHidden(LayerPicker::Score));
        click("probe");
        QTRY_VERIFY(!picker->item(1, LayerPicker::Time)->text().isEmpty());
        const int best = runJob(ProbeRequest{tones_}, Monitor()).bestTap;
        const auto interval = picker->item(picker->rowOf(positionalBlock + best), LayerPicker::Score)
                                  ->data(IntervalDelegate::intervalRole)
                                  .value<IntervalDelegate::Interval>();
        QVERIFY(interval.isBest && interval.low <= interval.mean && interval.mean <= interval.high);
        click("take best tap");
        QCOMPARE(window_->workbench().experiment().model.taps.at(0), std::to_string(best));
        const QString peak = picker->item(1, LayerPicker::Peak)->text();
        window_->workbench().set("model.freeze", "all");
        QTRY_VERIFY(!picker->item(1, LayerPicker::Peak)->text().isEmpty());
        QVERIFY(picker->item(1, LayerPicker::Peak)->text() != peak &&
                picker->item(1, LayerPicker::Time)->text().isEmpty());
        window_->workbench().set("data.test_groups", "s1");
        QVERIFY(picker->isColumnHidden(LayerPicker::Score));
    }

    void aSuggestedRateIsTaken() {
        tones_.train.batch = 12;
        useTones();
        showPage(3);
        click("find rate");
        QTRY_VERIFY(text("rate status").starts_with("The loss"));
        QVERIFY(find<LivePlot>("rate curve")->graph(1)->dataCount() > 20 &&
                !find<QPushButton>("take rate")->isHidden());
        click("take rate");
        QVERIFY(window_->workbench().experiment().train.learningRate != tones_.train.learningRate);
    }

    void runsAreOverlaidComparedAndTidied() {
        makeTwoRuns();
        page().choose({*scratch_ / "runs/first", *scratch_ / "runs/<u>second"});
        QTRY_COMPARE(find<LivePlot>("run losses")->graph(1)->dataCount(), 9);
        QCOMPARE(find<LivePlot>("score against memory")->graph(2)->dataMainKey(0),
                 static_cast<double>(list().chosen()[1].peakBytes) / (1 << 20));
        showTab(1);
        QTRY_VERIFY(text("paired verdict").ends_with("The first is first."));
        VERIFY_CONTAINS(text("paired verdict"), "same 6 test clips");
        QVERIFY(find<QTableWidget>("run settings")->rowCount() == 1 &&
                find<QTableWidget>("run settings")->item(0, 0)->text() == "model.taps");
        list().sortByColumn(RunListModel::Peak, Qt::AscendingOrder);
        QCOMPARE(list().shown().front().name, "<u>second");
        QCOMPARE(list().chosen().front().name, "first");
        const QModelIndex notes = list().model()->index(0, RunListModel::Notes);
        QVERIFY(notes.data() == "<b>bold</b>" && notes.data(Qt::ToolTipRole).toString().contains("&lt;b&gt;"));
        for (const QLabel* label : window_->findChildren<QLabel*>()) {
            QVERIFY(!label->text().contains("<u>") || label->textFormat() == Qt::PlainText);
        }
        page().writeReport(qt((*scratch_ / "r.html").string()));
        QTRY_VERIFY(text("runs status").starts_with("Wrote"));

        type("run search", "FIRST");
        QCOMPARE(list().chosen().size(), 1U);
        page().setNotes("noted");
        QTRY_COMPARE(list().chosen().at(0).notes, "noted");
        click("trash run");
        QTRY_COMPARE(list().runs().size(), 1U);
        find<QLineEdit>("run search")->clear();
        list().selectRow(0);
        click("duplicate run");
        QVERIFY(window_->workbench().experiment().model.taps.at(0) == "1" &&
                window_->workbench().runsFolder() == *scratch_ / "runs");
    }

    void aCellOfTheConfusionMatrixListsItsClipsToHear() {
        Watched().trainInWorker(tones_, *scratch_ / "runs/first");
        drop(*scratch_ / "runs/first");
        showPage(4);
        auto* clips = find<QTableWidget>("scored clips");
        auto* confusion = find<QTableWidget>("confusion");
        QTRY_COMPARE(clips->rowCount(), 6);
        const int column = confusion->item(1, 0)->text().isEmpty() ? 1 : 0;
        QTest::mouseClick(confusion->viewport(), Qt::LeftButton, {},
                          confusion->visualItemRect(confusion->item(1, column)).center());
        QCOMPARE(confusion->item(1, column)->text(),
                 QString("%1% (%2)").arg(qRound(100.0 * clips->rowCount() / 3)).arg(clips->rowCount()));
        QVERIFY(clips->item(0, 2)->text() == "low" &&
                clips->item(0, 3)->text() == confusion->horizontalHeaderItem(column)->text());
        // Only that clip has this rate.
        scratch_->writeAudio("audio/" + clips->item(0, 0)->text().toStdString(), tone(300, 800), 8000);
        find<Player>("scored clip player")->openSpeaker = [](int rate) -> std::unique_ptr<Speaker> {
            throw Error(ErrorKind::BadInput, std::to_string(rate));
        };
        click("play scored clip");
        QCOMPARE(text("playing problem"), "8000");
        click("highest loss");
        QCOMPARE(clips->rowCount(), 6);
    }

    void aScoredClipIsSeenAndRelabelled() {
        Watched().trainInWorker(tones_, *scratch_ / "runs/first");
        drop(*scratch_ / "runs/first");
        showPage(4);
        auto* clips = find<QTableWidget>("scored clips");
        auto* relabel = find<QPushButton>("relabel scored clip");
        QTRY_VERIFY(clips->rowCount() == 6 && relabel->isEnabled());
        QCOMPARE(text("scored clips title"), "Highest loss first");
        QTRY_VERIFY(find<QCustomPlot>("scored clip plot")->graph(0)->dataCount() > 0);
        const std::string name = "audio/" + clips->item(0, 0)->text().toStdString();
        const QString before = clips->item(0, 2)->text();
        const QString after = before == "low" ? "high" : "low";
        const auto takeFirstOffer = [&] {
            Q_EMIT relabel->menu()->aboutToShow();
            relabel->menu()->actions().first()->trigger();
        };
        takeFirstOffer();
        QCOMPARE(window_->workbench().experiment().data.fixes.relabel, (Renames{{name, after.toStdString()}}));
        QTRY_COMPARE(clips->item(0, 2)->text(), before + " → " + after);
        VERIFY_CONTAINS(text("relabelled clips"), "1 clip relabelled");
        takeFirstOffer();
        QTRY_COMPARE(clips->item(0, 2)->text(), before);
        QVERIFY(window_->workbench().experiment().data.fixes.relabel.empty());
    }

    void theQueueTakesASweepAndACrossValidation() {
        tones_.train.epochs = 1;
        useTones();
        showPage(5);
        showTab(3);
        find<QPlainTextEdit>("varied keys")->setPlainText("model.tap=1");
        click("sweep");
        QTRY_VERIFY(text("queue problem").find("model.taps") != std::string::npos);
        find<QPlainTextEdit>("varied keys")->setPlainText("memory.budget=1KiB,1GiB\n");
        click("sweep");
        QTRY_VERIFY(text("queue state").starts_with("Running in the background"));
        showPage(0); // Its end is told on any page.
        QTRY_VERIFY(find<QPlainTextEdit>("log lines")->toPlainText().contains("The queue: Finished; 1 failed"));
        showPage(5);
        QTRY_VERIFY(list().runs().size() == 1);
        find<QPlainTextEdit>("varied keys")->clear();
        type("fold count", "2");
        click("cross-validate");
        QTRY_VERIFY(std::ranges::count(list().runs(), RunState::Finished, &RunEntry::state) == 4);
        QTRY_COMPARE(find<QTableWidget>("queue")->rowCount(), 1);
        VERIFY_CONTAINS(text("queue problem"), "budget=1KiB");
        page().choose({*scratch_ / "runs/run-cv-1"});
        click("open run");
        QTRY_COMPARE(find<QTableWidget>("run fold scores")->rowCount(), 2);
        QCOMPARE(find<QTableWidget>("run scored clips")->rowCount(), 24);
    }

    void aDetachedRunOutlivesTheWindowAndIsFollowedAgain() {
        tones_.train.epochs = 3000;
        useTones();
        const fs::path run = *scratch_ / "runs/run-1";
        const auto followAfresh = [&] {
            window_ = std::make_unique<MainWindow>();
            window_->open({qt(run.string())});
        };
        find<QAction>("detach")->trigger();
        QTRY_VERIFY(window_->run().history().stepsDone() > 3);
        VERIFY_CONTAINS(text("run state"), "In the background");
        QVERIFY(window_->close());
        followAfresh();
        QTRY_VERIFY(window_->run().isFollowing() && window_->run().history().stepsDone() > 3);
        const std::int64_t seen = window_->run().history().stepsDone();
        QTRY_VERIFY(window_->run().history().stepsDone() > seen && !window_->run().history().timeline.isEmpty());
        const std::string heartbeat = bytesOf(run / ".pulse");
        kill(std::stoi(heartbeat.substr(heartbeat.find(' '))), SIGKILL);
        QTRY_VERIFY(text("run state").starts_with("Dead"));
        QVERIFY(window_->run().canResume());

        window_->run().start(tones_, *scratch_ / "runs/other", true);
        QTRY_VERIFY(window_->run().history().stepsDone() > 0);
        find<QAction>("stop")->trigger();
        QTRY_VERIFY(text("run state").starts_with("Stopped"));
    }

    void aRunFromAnotherMachineResumesOnTheOpenData() {
        fs::create_directories(*scratch_ / "runs");
        fs::copy(fs::path(HEADROOM_SOURCE_DIR) / "tests/runs/kept/1", *scratch_ / "runs/kept",
                 fs::copy_options::recursive | fs::copy_options::copy_symlinks);
        drop(*scratch_ / "runs/kept");
        QTRY_VERIFY(window_->run().canResume());
        drop(*scratch_ / "clips.csv");
        find<QAction>("resume")->trigger();
        QTRY_VERIFY(!window_->run().isActive());
        VERIFY_CONTAINS(text("run state") + text("run problem"), "Finished");
    }
};

HEADROOM_TEST(RunsPageTest)
#include "runs_page_test.moc"
