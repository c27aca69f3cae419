#pragma once

#include "support/fixtures.h"
#include "support/test_main.h"
#include "ui/charts/live_plot.h"
#include "ui/window/main_window.h"

#include <QApplication>
#include <QMimeData>

namespace headroom::test {

/// A window on a small dataset, and a user's hands.
class WindowDriver {
protected:
    static constexpr int patience = 120000;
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

    void openWindow() {
        scratch_ = std::make_unique<Scratch>();
        tones_ = toneExperiment(*scratch_);
        window_ = std::make_unique<MainWindow>();
        window_->workbench().setRunsFolder(*scratch_ / "runs");
        window_->show();
        QVERIFY(QTest::qWaitForWindowExposed(window_.get()));
    }
};

} // namespace headroom::test
