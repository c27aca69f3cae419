#include "ui/window/log_pane.h"

#include "runs/wording.h"
#include "ui/common/widgets.h"
#include "ui/state/background_task.h"
#include "ui/state/run_controller.h"

#include <QPlainTextEdit>
#include <QTime>

namespace headroom {

LogPane::LogPane(const RunController& run) : QDockWidget(tr("Log")), lines_(new QPlainTextEdit) {
    setObjectName("log pane");
    setFeatures(DockWidgetClosable);
    lines_->setObjectName("log lines");
    lines_->setAccessibleName(tr("Log"));
    lines_->setReadOnly(true);
    lines_->setMaximumBlockCount(1000); // A run's whole log is in its folder.
    setWidget(lines_);
    connect(&run, &RunController::updated, this, [this, &run] { addMessagesOf(run); });
    connect(&run, &RunController::rewound, this,
            [this, &run] { messagesSeen_ = std::min(messagesSeen_, run.history().messages.size()); });
}

void LogPane::add(const QString& text) {
    if (!text.isEmpty()) {
        lines_->appendPlainText(QTime::currentTime().toString() + "  " + text);
    }
}

void LogPane::watch(const BackgroundTask& task) {
    connect(&task, &BackgroundTask::changed, this, [this, &task] { add(task.problem()); });
}

void LogPane::addMessagesOf(const RunController& run) {
    const std::vector<Event>& messages = run.history().messages;
    for (; messagesSeen_ < messages.size(); ++messagesSeen_) {
        if (run.wasLive() && !run.wasRefused()) {
            add(qt(run.folder().filename().string() + ": " + describeMessage(messages[messagesSeen_]).value()));
        }
    }
}

} // namespace headroom
