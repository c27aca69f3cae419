#include "base/system.h"
#include "base/units.h"
#include "support/datasets.h"
#include "support/test_main.h"
#include "ui/window/main_window.h"

#include <QScrollBar>
#include <QTableView>

#include <malloc.h>
#include <unistd.h>

#include <fstream>

using namespace headroom;
using namespace headroom::test;

/// The whole window on a million rows: the wait for the first of them, and scrolling until every header is read.
class TableBench : public QObject {
    Q_OBJECT

    static double peakMebibytes() { return static_cast<double>(peakResidentBytes()) / mebibyte; }

    Scratch scratch_;

private Q_SLOTS:
    void aMillionRows_data() {
        QTest::addColumn<int>("form");
        QTest::newRow("CSV") << static_cast<int>(TableForm::Plain);
        QTest::newRow("JSON Lines") << static_cast<int>(TableForm::JsonLines);
        QTest::newRow("Common Voice") << static_cast<int>(TableForm::CommonVoice);
    }

    void aMillionRows() {
        QFETCH(int, form);
        const fs::path file = millionRowTable(scratch_, static_cast<TableForm>(form));
        ::sync();
        MainWindow window;
        window.show();
        QVERIFY(QTest::qWaitForWindowExposed(&window));
        auto* table = window.findChild<QTableView*>("clips");
        static const Experiment blank;
        Experiment filled;
        filled.data.sources = {file};
        filled.data.verify = Verification::Headers;
        Stopwatch opening;
        for (int round = 0; round < 3; ++round) {
            window.workbench().replace(blank);
            QTest::qWait(2000); // For the last dataset to be freed.
            ::malloc_trim(0);
            std::ofstream("/proc/self/clear_refs") << "5"; // Starts the peak afresh.
            opening.restart();
            window.workbench().replace(filled);
            QTRY_COMPARE_WITH_TIMEOUT(table->model()->rowCount(), 1'000'000, 60'000);
            window.repaint();
            qInfo("%.0f MiB of text: shown after %.2f s, in %.0f MiB",
                  static_cast<double>(fs::file_size(file)) / mebibyte, opening.seconds(), peakMebibytes());
            VERIFY_AT_MOST(peakMebibytes(), 1024);
        }

        std::vector<double> frames;
        for (int row = 0; window.workbench().dataTask().isBusy(); row = (row + 7919) % 1'000'000) {
            const Stopwatch watch;
            table->verticalScrollBar()->setValue(row);
            QCoreApplication::processEvents();
            table->viewport()->repaint();
            frames.push_back(1000 * watch.seconds());
            QTest::qSleep(16);
        }
        QCOMPARE(window.workbench().data()->summary.sampleRates.at(16000), 1'000'000);
        std::ranges::sort(frames);
        qInfo("Headers read after %.1f s, in %.0f MiB. Meanwhile %zu frames: median %.1f ms, 99%% within %.1f ms, "
              "slowest %.1f ms",
              opening.seconds(), peakMebibytes(), frames.size(), frames.at(frames.size() / 2),
              frames.at(frames.size() * 99 / 100), frames.back());
    }
};

HEADROOM_TEST(TableBench)
#include "table_bench.moc"
