#include "ui/model/probe_panel.h"

#include "jobs/worker_process.h"
#include "ui/common/widgets.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>

#include <utility>

namespace headroom {

ProbePanel::ProbePanel(Workbench& workbench, const RunController& run)
    : workbench_(workbench), run_(run), start_(makeButton({}, "probe", [this] { press(); })),
      take_(makeButton({}, "take best tap", [this] { workbench_.set("model.taps", probe_.value().bestTap); })),
      keep_(makeButton(tr("Keep as a model"), "keep probe",
                       [this] { emit modelWanted(probeAsModel(workbench_.experiment())); })),
      status_(makeLabel({}, "probe status")), problem_(makeProblemLabel("probe problem")) {
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(start_);
    layout->addWidget(take_);
    layout->addWidget(keep_);
    layout->addWidget(status_, 1);
    layout->addWidget(problem_, 1);
    for (const BackgroundTask* task : {&measuring_, &forecasting_}) {
        connect(task, &BackgroundTask::progressed, this, &ProbePanel::refresh);
        connect(task, &BackgroundTask::changed, this, &ProbePanel::changed);
    }
    connect(this, &ProbePanel::changed, this, &ProbePanel::refresh);
    connect(&workbench, &Workbench::experimentChanged, this, &ProbePanel::followExperiment);
    connect(&workbench, &Workbench::dataChanged, this, &ProbePanel::refresh);
    connect(&workbench, &Workbench::modelChanged, this, &ProbePanel::refresh);
    connect(&run, &RunController::updated, this,
            [this] { run_.usesDevice() && measuring_.isBusy() ? measuring_.cancel() : refresh(); });
    refresh();
}

void ProbePanel::press() {
    if (measuring_.isBusy()) {
        measuring_.cancel();
        return;
    }
    probing_ = !probe_;
    if (probe_) {
        findCosts(true);
        return;
    }
    measuring_.start(tr("Starting…"),
                     workbench_.withDataHere([this, experiment = workbench_.experiment()](const Monitor& monitor) {
                         return [this, probe = runJob(ProbeRequest{experiment}, monitor)] {
                             probe_ = probe;
                             probing_ = false;
                             findCosts(false);
                             findCosts(true);
                         };
                     }));
}

void ProbePanel::findCosts(bool timed) {
    (timed ? measuring_ : forecasting_)
        .start(tr("Starting…"), [this, timed, experiment = workbench_.experiment()](const Monitor& monitor) {
            return [this, timed,
                    costs = timed ? runJob(TapTimesRequest{experiment}, monitor) : tapCostsOf(experiment, monitor)] {
                costs_ = timed || costs_.empty() ? costs : costs_;
            };
        });
}

void ProbePanel::followExperiment() {
    Experiment now = workbench_.experiment();
    now.model.taps.clear();
    now.notes.clear();
    const Experiment before = std::exchange(basis_, now);
    if (now == before) {
        refresh();
        return;
    }
    const bool scoresHold = now.data == before.data && now.model.source == before.model.source &&
                            now.task.kind == before.task.kind && now.task.targets == before.task.targets &&
                            now.train.best == before.train.best;
    costs_.clear();
    if (!scoresHold) {
        probe_.reset();
    }
    if (!scoresHold || !probing_) {
        measuring_.cancel();
    }
    probe_ ? findCosts(false) : forecasting_.cancel();
}

void ProbePanel::refresh() {
    const bool isTimed = std::ranges::any_of(costs_, [](const TapCost& cost) { return std::isfinite(cost.seconds); });
    start_->setText(measuring_.isBusy() ? tr("Cancel") : (probe_ ? tr("Estimate times") : tr("Probe the layers")));
    start_->setEnabled(measuring_.isBusy() || (workbench_.data() && workbench_.modelSpec() && !run_.usesDevice()));
    start_->setHidden(isTimed);
    take_->setHidden(!probe_);
    keep_->setHidden(!probe_ || !workbench_.experiment().task.pools());
    keep_->setEnabled(!run_.isOccupied());
    QString text = tr("Which layer suits this data? A probe scores them all in one pass, without the test clips.");
    if (probe_) {
        take_->setText(tr("Use tap %1").arg(probe_->bestTap));
        take_->setEnabled(workbench_.experiment().model.taps != std::vector{std::to_string(probe_->bestTap)});
        text = qt(describeProbe(*probe_));
        for (const Notice& notice : probe_->notices) {
            text += notice.warning ? ' ' + qt(notice.message) : QString();
        }
    }
    const QString problem = measuring_.problem().isEmpty() ? forecasting_.problem() : measuring_.problem();
    setTextOrHide(problem_, problem);
    setTextOrHide(status_, measuring_.isBusy() ? (probe_ ? text + ' ' : QString()) + measuring_.activity()
                                               : (problem.isEmpty() || probe_ ? text : QString()));
}

} // namespace headroom
