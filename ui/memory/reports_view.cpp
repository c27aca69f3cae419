#include "ui/memory/reports_view.h"

#include "analysis/examination.h"
#include "ui/common/widgets.h"
#include "ui/doctor/diagnosis_view.h"
#include "ui/state/run_controller.h"

#include <QBoxLayout>
#include <QListWidget>
#include <QPushButton>

namespace headroom {

ReportsView::ReportsView(const RunController& run, std::function<void(const Advice&)> apply,
                         std::function<void(int, std::int64_t)> showStep)
    : run_(run), list_(new QListWidget),
      step_(makeButton(tr("Show this step in the timeline"), "show step",
                       [this, show = std::move(showStep)] {
                           const Entry& entry = entries_[static_cast<std::size_t>(list_->currentRow())];
                           show(entry.timeline, entry.step);
                       })),
      view_(new DiagnosisView("report", std::move(apply))) {
    list_->setObjectName("reports");
    list_->setAccessibleName(tr("Warnings and failures"));
    list_->setFixedWidth(textLines(this, 22));
    auto* left = new QVBoxLayout;
    left->addWidget(list_, 1);
    left->addWidget(step_);
    auto* layout = new QHBoxLayout(this);
    layout->addLayout(left);
    layout->addWidget(view_, 1);

    connect(list_, &QListWidget::currentRowChanged, this, &ReportsView::showRow);
    connect(&run, &RunController::updated, this, &ReportsView::extend);
    connect(&run, &RunController::rewound, this, [this] {
        list_->setCurrentRow(-1);
        list_->clear();
        entries_.clear();
        alarmsShown_ = incidentsShown_ = 0;
    });
    showRow(-1);
}

int ReportsView::count() const {
    return list_->count();
}

void ReportsView::showLatest() {
    list_->setCurrentRow(count() - 1);
}

void ReportsView::addIncident(const QString& source, int timeline, const Incident& incident) {
    entries_.push_back({timeline, incident.step, reportOn(incident)});
    list_->addItem(QString("%1, %2: %3")
                       .arg(source.isEmpty() ? tr("Step %1").arg(incident.step) : source,
                            incident.recovered ? tr("recovered") : tr("failed"), qt(causeName(incident.report.cause))));
}

void ReportsView::extend() {
    const RunHistory& history = run_.history();
    const bool wasAtLatest = list_->currentRow() == count() - 1;
    while (alarmsShown_ < history.alarms.size() || incidentsShown_ < history.incidents.size()) {
        // An alarm follows its step, and so that step's failures.
        const bool alarmIsNext = incidentsShown_ == history.incidents.size() ||
                                 (alarmsShown_ < history.alarms.size() &&
                                  history.alarms[alarmsShown_].step < history.incidents[incidentsShown_].step);
        if (alarmIsNext) {
            const Alarm& alarm = history.alarms[alarmsShown_++];
            entries_.push_back({0, alarm.step, {causeNamed(alarm.kind), alarm.message}});
            list_->addItem(tr("Step %1, warning: %2").arg(alarm.step).arg(qt(alarm.kind)));
        } else {
            addIncident({}, 0, history.incidents[incidentsShown_++]);
        }
    }
    if (wasAtLatest) {
        showLatest();
    }
}

void ReportsView::showRow(int row) {
    step_->setEnabled(row >= 0);
    if (row < 0) {
        view_->showText(tr("No warnings or out-of-memory errors.\nRuns are monitored for leaks, fragmentation, other "
                           "programs and low disk space."));
    } else if (const Diagnosis& report = entries_[static_cast<std::size_t>(row)].report; report.evidence.empty()) {
        view_->showText(qt(report.headline));
    } else {
        view_->showDiagnosis(report);
    }
}

} // namespace headroom
