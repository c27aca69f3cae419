#include "ui/common/text_table_view.h"
#include "ui/timeline/timeline_plot.h"
#include "ui/workspace/runs_page.h"
#include "window_driver.h"

#include <QLabel>
#include <QPlainTextEdit>

using namespace headroom;
using namespace headroom::test;

class ScriptViewTest : public QObject, WindowDriver {
    Q_OBJECT

    static constexpr const char* leaky = R"(import time, torch
from torch import nn
encoder, head = nn.Sequential(nn.Linear(400, 512), nn.GELU()), nn.Linear(512, 5)
optimizer = torch.optim.AdamW([*encoder.parameters(), *head.parameters()])
embeddings = []
for step in range(40):
    audio = torch.randn(8, 100 + step * 37 % 90, 400)
    hidden = encoder(audio)
    head(hidden).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    embeddings.append(hidden.detach())
print("waiting")
time.sleep(600)
)";

    QString cause() {
        const auto* label = window_->findChild<QLabel*>("script diagnosis cause");
        return label == nullptr ? QString() : label->text();
    }
    void click(const QString& button) { QTest::mouseClick(find<QPushButton>(button), Qt::LeftButton); }
    void photograph(const QString& name) {
        if (const QString folder = qEnvironmentVariable("HEADROOM_PICTURES"); !folder.isEmpty()) {
            QTest::qWait(500);
            window_->grab().save(folder + "/" + name + ".png");
        }
    }

private Q_SLOTS:
    void init() { openWindow(); }
    void cleanup() {
        if (window_->script().state().canStop) {
            window_->script().stop();
            QTRY_VERIFY(!window_->script().state().isAlive);
        }
        window_.reset();
    }

    void aDroppedScriptIsDiagnosedWhileItRuns() {
        const fs::path torch = HEADROOM_TORCH_DIR;
        if (!fs::exists(torch / "__init__.py")) {
            QSKIP("This LibTorch has no Python side.");
        }
        qputenv("PYTHONPATH", torch.parent_path().c_str());
        drop(scratch_->write("my $(work)/a script.py", leaky));
        QCOMPARE(find<QLineEdit>("script command")->text(), R"(python3 "a script.py")");
        drop(scratch_->write("my $(work)/train.py", leaky));
        photograph("watch-empty");
        type("script budget", "160MiB");
        QTRY_COMPARE(find<QPlainTextEdit>("script output")->toPlainText().right(7), "waiting");
        QTRY_COMPARE(cause(), "Cause: leak");
        VERIFY_CONTAINS(text("script status"), "watch-1: Running");
        QCOMPARE(find<TextTableView>("script lines")->table().rows.at(0).cells.at(0), "train.py:8");
        QTRY_VERIFY(find<TimelinePlot>("script plot")->peaks().dataCount() > 10);
        QVERIFY(window_->shelf().isLive());
        find<QLineEdit>("script folder")->setText("~/emotions");
        photograph("watch");

        reopenWindow(); // The script goes on, and a new window catches up.
        const fs::path folder = *scratch_ / "runs/watch-1";
        drop(folder);
        QTRY_COMPARE(cause(), "Cause: leak");
        click("stop script");
        QTRY_COMPARE(text("script status").substr(0, 27), "watch-1: Ended by signal 15");
        QTRY_VERIFY(!window_->shelf().isLive());
        click("script timeline");
        QVERIFY(find<TimelinePlot>("timeline")->isVisible());
        photograph("watch-timeline");

        fs::copy(folder, *scratch_ / "runs/watch-2", fs::copy_options::recursive);
        showPage(5);
        window_->findChild<RunsPage*>()->choose({folder, *scratch_ / "runs/watch-2"});
        find<QTabWidget>("run tabs")->setCurrentIndex(1);
        const TextTable& compared = find<TextTableView>("run settings")->table();
        QTRY_VERIFY(!compared.rows.empty() && compared.rows[0].cells[0] == "Peak");
        photograph("watch-runs");
    }

    void badInputSaysWhatIsWrong() {
        trigger("watch");
        click("watch script");
        VERIFY_CONTAINS(text("script problem"), "Choose a script");
        find<QLineEdit>("script command")->setText("no-such-python train.py");
        type("script budget", "16");
        VERIFY_CONTAINS(text("script problem"), "such as 16GiB");
        find<QLineEdit>("script budget")->clear();
        click("watch script");
        QTRY_COMPARE(text("script status"), "watch-1: The command could not be started.");
        VERIFY_CONTAINS(text("script diagnosis text"), "no-such-python: cannot be started");
    }
};

HEADROOM_TEST(ScriptViewTest)
#include "script_view_test.moc"
