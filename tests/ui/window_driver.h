#pragma once

#include "support/fixtures.h"
#include "support/test_main.h"
#include "ui/charts/live_plot.h"
#include "ui/window/main_window.h"

#include <QAction>
#include <QApplication>
#include <QMessageBox>
#include <QMimeData>
#include <QSignalSpy>

namespace headroom::test {

/// A window on a small dataset, and helpers that act as a user.
class WindowDriver {
protected:
    std::unique_ptr<Scratch> scratch_;
    std::unique_ptr<MainWindow> window_;
    Experiment tones_;

    template <typename Widget>
    Widget* find(const QString& name) {
        auto* widget = window_->findChild<Widget*>(name);
        if (widget == nullptr) {
            throw std::runtime_error("No widget is named " + name.toStdString());
        }
        return widget;
    }

    std::string text(const QString& label) { return find<QLabel>(label)->text().toStdString(); }
    const QAbstractItemModel& predictions() { return *find<QTableView>("predictions")->model(); }
    void press(const QString& action) { QTest::mouseClick(find<QPushButton>(action + " button"), Qt::LeftButton); }
    void showPage(int page) { find<QTabWidget>("pages")->setCurrentIndex(page); }

    void type(const QString& key, const QString& value) {
        auto* line = find<QLineEdit>(key);
        line->selectAll();
        QTest::keyClicks(line, value);
        QTest::keyClick(line, Qt::Key_Return);
    }

    void drop(const fs::path& path) {
        QMimeData mime;
        mime.setUrls({QUrl::fromLocalFile(qt(path.string()))});
        drop(mime);
    }

    void drop(const QMimeData& mime) {
        QDragEnterEvent enter({9, 9}, Qt::CopyAction, &mime, Qt::LeftButton, Qt::NoModifier);
        QDropEvent release({9, 9}, Qt::CopyAction, &mime, Qt::LeftButton, Qt::NoModifier);
        QApplication::sendEvent(window_.get(), &enter);
        QApplication::sendEvent(window_.get(), &release);
    }

    void trigger(const QString& action) { find<QAction>(action)->trigger(); }

    /// Acts, and answers any question with the button of this role. False if none was asked.
    static bool answering(QMessageBox::ButtonRole role, const std::function<void()>& act) {
        bool asked = false;
        QTimer answer;
        answer.callOnTimeout([&] {
            if (auto* box = qobject_cast<QMessageBox*>(QApplication::activeModalWidget())) {
                asked = true;
                const auto buttons = box->buttons();
                (*std::ranges::find(buttons, role, [&](QAbstractButton* button) {
                    return box->buttonRole(button);
                }))->click();
            }
        });
        answer.start(10);
        act();
        return asked;
    }

    /// Starts the experiment, and waits for its end.
    void train() {
        QSignalSpy ended(&window_->run(), &RunController::ended);
        trigger("start");
        QVERIFY(ended.wait(20 * patience));
    }

    void openWindow() {
        scratch_ = std::make_unique<Scratch>();
        tones_ = toneExperiment(*scratch_);
        reopenWindow();
    }

    void reopenWindow() {
        window_.reset();
        window_ = std::make_unique<MainWindow>();
        window_->workbench().setRunsFolder(*scratch_ / "runs");
        window_->show();
        QVERIFY(QTest::qWaitForWindowExposed(window_.get()));
    }
};

} // namespace headroom::test
