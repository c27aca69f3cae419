#include "ui/window/run_bar.h"

#include "base/units.h"
#include "memory/planner/forecast_wording.h"
#include "runs/wording.h"
#include "ui/common/widgets.h"
#include "ui/state/forecaster.h"
#include "ui/state/run_controller.h"

#include <QAction>
#include <QBoxLayout>
#include <QLabel>
#include <QProgressBar>
#include <QPushButton>

namespace headroom {
namespace {

QPushButton* buttonFor(QAction* action) {
    QPushButton* button = makeButton({}, action->objectName() + " button", [action] { action->trigger(); });
    const auto follow = [button, action] {
        button->setText(action->text());
        button->setEnabled(action->isEnabled());
        button->setToolTip(action->shortcut().toString(QKeySequence::NativeText));
        if (button->parentWidget() != nullptr || !action->isVisible()) {
            button->setVisible(action->isVisible());
        }
    };
    QObject::connect(action, &QAction::changed, button, follow);
    follow();
    return button;
}

} // namespace

RunBar::RunBar(const RunController& run, const Forecaster& forecaster, const QList<QAction*>& controls,
               const std::function<void()>& showReport)
    : run_(run), forecaster_(forecaster), problem_(makeProblemLabel("run problem")),
      warning_(makeProblemLabel("run warning")), report_(makeButton(tr("Show the report"), "show report", showReport)),
      state_(makeLabel({}, "run state")), memory_(new QLabel), forecast_(makeLabel({}, "forecast")),
      progress_(new QProgressBar) {
    memory_->setTextFormat(Qt::PlainText);
    forecast_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    progress_->setAccessibleName(tr("Progress of the run"));
    progress_->setFixedWidth(textLines(this, 8));
    state_->setMinimumWidth(textLines(this, 10));
    auto* row = new QHBoxLayout;
    row->addWidget(progress_);
    row->addWidget(state_, 1);
    row->addWidget(memory_);
    row->addWidget(forecast_, 1);
    for (QAction* action : controls) {
        row->addWidget(buttonFor(action));
    }
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(textLines(this, 0.6), 0, textLines(this, 0.6), textLines(this, 0.4));
    auto* messages = new QVBoxLayout;
    messages->addWidget(problem_);
    messages->addWidget(warning_);
    auto* trouble = new QHBoxLayout;
    trouble->addLayout(messages, 1);
    trouble->addWidget(report_, 0, Qt::AlignRight);
    layout->addLayout(trouble);
    layout->addLayout(row);

    connect(&run, &RunController::updated, this, &RunBar::refresh);
    connect(&forecaster, &Forecaster::changed, this, &RunBar::refreshForecast);
    connect(&run, &RunController::ended, this, [this] { showProblem(qt(run_.failure().value_or(Failure()).message)); });
    refresh();
}

void RunBar::showProblem(const QString& text) {
    // A long list of bad clips must not push the pages out of the window.
    constexpr qsizetype mostLines = 5;
    QStringList lines = text.split('\n');
    if (lines.size() > mostLines) {
        lines = lines.first(mostLines - 2) << "  …" << lines.last();
    }
    setTextOrHide(problem_, lines.join('\n'));
    problem_->setToolTip(plainToolTip(text));
}

void RunBar::refreshForecast() {
    const Forecast* forecast = forecaster_.forecast();
    // A run in progress has its own peak beside this, and the forecast is of the next one.
    forecast_->setVisible(forecast != nullptr && !run_.isActive());
    if (forecast != nullptr) {
        const bool stated = !forecaster_.statedClips().isEmpty();
        forecast_->setText(qt(describeVerdict(*forecast)) + (stated ? tr(", for entered lengths  ") : "  "));
        forecast_->setToolTip(
            plainToolTip(tr("The forecast of the next run, with %1.").arg(qt(describePlan(forecast->plan)))));
        setTextInk(forecast_, forecast->fits ? Ink::Green : Ink::Red);
    }
}

void RunBar::refreshWarning() {
    const RunHistory& history = run_.history();
    QString text;
    if (history.alarms.size() > history.earlierAlarms) {
        text = tr("Step %1: %2").arg(QString::number(history.alarms.back().step), qt(history.alarms.back().message));
    }
    if (const auto& failed = history.incidents; failed.size() > history.earlierIncidents &&
                                                (text.isEmpty() || failed.back().step > history.alarms.back().step)) {
        text = tr("Memory ran out in step %1. %2")
                   .arg(QString::number(failed.back().step), qt(failed.back().report.headline));
    }
    report_->setVisible(!text.isEmpty());
    if (!run_.linkTrouble().isEmpty()) {
        text = tr("%1 Trying again. The run goes on there, and the window will catch up.").arg(run_.linkTrouble());
    }
    setTextOrHide(warning_, run_.failure() ? QString() : text); // A failure's own message says more.
}

void RunBar::refresh() {
    refreshForecast();
    refreshWarning();
    const RunHistory& history = run_.history();
    state_->setText(stateText());
    const Progress shown = history.start ? Progress{{}, history.stepsDone(), history.start->totalSteps}
                                         : history.activity.value_or(Progress());
    constexpr int resolution = 1000;
    progress_->setMaximum(run_.isActive() && shown.total == 0 ? 0 : resolution);
    progress_->setValue(shown.total > 0 ? static_cast<int>(resolution * shown.done / shown.total)
                                        : (history.end ? resolution : 0));
    memory_->setText(memoryText());
}

QString RunBar::memoryText() const {
    const RunHistory& history = run_.history();
    if (!history.start || history.memory.empty()) {
        return {};
    }
    const DeviceChoice& device = history.start->device;
    const OffDevice planned = history.plan ? history.plan->offDevice : OffDevice();
    return tr("%1: peak %2 of %3 on %4%5  ")
        .arg(fontMetrics().elidedText(qt(run_.folder().filename().string()), Qt::ElideMiddle, textLines(this, 9)),
             qt(formatBytes(history.memory.back().stats.peakBytes)), qt(formatBytes(device.budgetBytes)),
             device.isCpu() ? tr("the CPU") : qt(device.device),
             planned.ramBytes + planned.fileBytes > 0 ? ", " + qt(describeOffDevice(planned)) : QString());
}

QString RunBar::stateText() const {
    const RunHistory& history = run_.history();
    if (!run_.isActive()) {
        if (run_.isBehind()) {
            return tr("It was running on %1 when last seen").arg(run_.host());
        }
        if (run_.wasRefused()) {
            return tr("The run did not start");
        }
        if (history.end) {
            return qt(describeOutcome(*history.end));
        }
        if (history.start) {
            return tr("Dead: its process exited unexpectedly after step %1").arg(history.stepsDone());
        }
        return tr("No run yet");
    }
    QStringList parts;
    if (!run_.host().isEmpty()) {
        parts << tr("On %1").arg(run_.host());
    } else if (run_.isFollowing()) {
        parts << tr("In the background");
    }
    if (run_.isStopRequested()) {
        parts << tr("Stopping");
    } else if (run_.isPauseRequested()) {
        parts << (history.paused ? tr("Paused") : tr("Pausing"));
    } else if (history.paused) {
        parts << (run_.isFollowing() ? tr("Paused") : tr("Paused until the disk has room"));
    }
    if (history.start) {
        parts << qt(describePosition(history));
    }
    if (history.activity) {
        parts << qt(describeProgress(*history.activity));
    }
    return parts.isEmpty() ? tr("Preparing…") : parts.join(". ");
}

} // namespace headroom
