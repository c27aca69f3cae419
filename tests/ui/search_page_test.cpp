#include "support/pretrained.h"
#include "ui/common/text_table_view.h"
#include "ui/common/widgets.h"
#include "ui/search/search_page.h"
#include "window_driver.h"

#include <QDialogButtonBox>
#include <QFileDialog>

using namespace headroom;
using namespace headroom::test;

class SearchPageTest : public QObject, WindowDriver {
    Q_OBJECT

    int clicks_ = 0;

    void click(QAbstractButton* button) {
        QVERIFY2(button->isVisible() && button->isEnabled(), qPrintable(button->text()));
        ++clicks_;
        QTest::mouseClick(button, Qt::LeftButton);
    }

private Q_SLOTS:
    void cleanup() {
        window_.reset();
        qunsetenv("HF_HUB_CACHE");
        qunsetenv("HF_HUB_OFFLINE");
    }

    void aFolderOfAudioBecomesAScoredModelInFiveClicks() {
        openWindow();
        const Scratch data;
        pitchExperiment(data);
        // A tiny model stands in the hub's cache for the first of the usual encoders, and the others are out of reach.
        const std::string commit(40, 'a');
        writeTinyModel(data, "hub/models--openai--whisper-tiny/snapshots/" + commit);
        data.write("hub/models--openai--whisper-tiny/refs/main", commit);
        qputenv("HF_HUB_CACHE", (data / "hub").c_str());
        qputenv("HF_HUB_OFFLINE", "1");
        window_->showWelcome();

        QTimer::singleShot(0, this, [&] {
            auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget());
            dialog->findChild<QLineEdit*>("fileNameEdit")->setText(qt((data / "audio").string()));
            click(dialog->findChild<QDialogButtonBox*>()->button(QDialogButtonBox::Open));
        });
        click(find<QPushButton>("welcome folder"));
        click(find<QPushButton>("find best button"));
        click(find<QPushButton>("auto start"));
        const auto* page = window_->findChild<SearchPage*>();
        QTRY_VERIFY(!page->isSearching());
        QCOMPARE(text("auto problem"), std::string());
        const std::string score = text("auto score");
        QVERIFY2(std::stod(score) > 45, score.c_str());
        VERIFY_CONTAINS(text("auto model"), "trained on 72 clips");
        QVERIFY(window_->findChild<QTableWidget*>("leaderboard")->rowCount() >= 9);
        click(find<QPushButton>("auto results"));
        QTRY_COMPARE(text("headline score"), score);
        QCOMPARE(clicks_, 5);

        reopenWindow();
        drop(*scratch_ / "runs/auto-1");
        QCOMPARE(text("auto score"), score);
        QCOMPARE(find<QPushButton>("auto start")->text(), "Search on");
    }
};

HEADROOM_TEST(SearchPageTest)
#include "search_page_test.moc"
