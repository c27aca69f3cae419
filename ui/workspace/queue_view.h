#pragma once

#include "jobs/run_queue.h"
#include "ui/state/background_task.h"

#include <QTimer>
#include <QWidget>

class QCheckBox;
class QLabel;
class QLineEdit;
class QPlainTextEdit;
class QPushButton;
class QSpinBox;

namespace headroom {

class RunController;
class TextTableView;
class Workbench;

/// The workspace's queue, and the form that adds a sweep or a cross-validation of the open experiment to it.
class QueueView : public QWidget {
    Q_OBJECT

public:
    QueueView(const Workbench& workbench, const RunController& run);

    /// Reads the queue again.
    void poll();
    void goOnWith(const fs::path& crossValidation);

signals:
    void edited();
    /// The queue has done all that it can, and nobody stopped it.
    void ended(const QString& outcome);

private:
    using Change = std::function<void(const RunQueue&)>;

    QWidget* makeForm();
    [[nodiscard]] std::vector<std::string> varied() const;
    void addSweep();
    void addCrossValidation();
    /// With `thenWork`, the queue is set going, unless a run of the window's has the device.
    void edit(const Change& change, bool thenWork);
    void refresh();
    void tellOfEnd();

    const Workbench& workbench_;
    const RunController& run_;
    QPlainTextEdit* varied_;
    QLineEdit* folds_;
    QSpinBox* seeds_;
    QCheckBox* probes_;
    QLabel* state_;
    QLabel* problem_;
    TextTableView* table_;
    QPushButton* toggle_;
    QPushButton* retry_;
    QPushButton* remove_;
    std::vector<RunQueue::Item> items_;
    bool working_ = false;
    QString halt_;
    fs::path workspace_; ///< Of the last poll.
    QTimer vigil_;       ///< Polls a working queue while the page, which otherwise does, is out of view.
    BackgroundTask polling_;
    BackgroundTask editing_;
};

} // namespace headroom
