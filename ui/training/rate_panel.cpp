#include "ui/training/rate_panel.h"

#include "jobs/worker_process.h"
#include "ui/charts/live_plot.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

#include <utility>

namespace headroom {

RatePanel::RatePanel(Workbench& workbench, const RunController& run)
    : workbench_(workbench), run_(run), start_(makeButton({}, "find rate", [this] { press(); })),
      take_(makeButton({}, "take rate", [this] { take(); })),
      plot_(new LivePlot("rate curve", tr("Loss vs learning rate"))), status_(makeLabel({}, "rate status")),
      problem_(makeProblemLabel("rate problem")) {
    start_->setToolTip(
        plainToolTip(tr("Trains a copy of the model for a few steps at a rising learning rate. Nothing is saved.")));
    plot_->addSeries({}, Ink::Blue, LivePlot::Style::Faint);
    plot_->addSeries({}, Ink::Blue, LivePlot::Style::Line);
    plot_->xAxis->setLabel(tr("learning rate"));
    plot_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    plot_->setFixedHeight(textLines(this, 12));
    plot_->setInteractions({}); // The wheel scrolls the form.
    plot_->setAttribute(Qt::WA_TransparentForMouseEvents);
    auto* buttons = new QHBoxLayout;
    buttons->addWidget(start_);
    buttons->addWidget(take_);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->addLayout(buttons);
    layout->addWidget(plot_);
    layout->addWidget(status_);
    layout->addWidget(problem_);

    connect(&task_, &BackgroundTask::changed, this, &RatePanel::refresh);
    connect(&task_, &BackgroundTask::progressed, this, &RatePanel::refresh);
    connect(&workbench, &Workbench::dataChanged, this, &RatePanel::refresh);
    connect(&workbench, &Workbench::modelChanged, this, &RatePanel::refresh);
    connect(&workbench, &Workbench::experimentChanged, this, [this] {
        const Experiment before = std::exchange(basis_, workbench_.experiment());
        if (before.data != basis_.data || before.model != basis_.model || before.task != basis_.task ||
            before.train.batch != basis_.train.batch) {
            curve_ = {};
            task_.cancel();
        }
        refresh();
    });
    connect(&run, &RunController::updated, this,
            [this] { run_.usesDevice() && task_.isBusy() ? task_.cancel() : refresh(); });
    refresh();
}

void RatePanel::press() {
    if (task_.isBusy()) {
        task_.cancel();
        return;
    }
    curve_ = {};
    task_.start(tr("Starting…"),
                workbench_.withDataHere([this, experiment = workbench_.experiment()](const Monitor& monitor) {
                    return [this, curve = runJob(RateRequest{experiment}, monitor)] { showCurve(curve); };
                }));
}

void RatePanel::showCurve(const RateCurve& curve) {
    curve_ = curve;
    const double first = curve.points.front().rate;
    const auto keyOf = [first](double rate) { return std::log10(rate / first); };
    const double highest = 2 * curve.points.front().smoothed; // A loss that diverges would flatten the rest.
    plot_->clearSeries();
    for (const auto& [rate, loss, smoothed] : curve.points) {
        plot_->graph(0)->addData(keyOf(rate), std::min(loss, highest));
        plot_->graph(1)->addData(keyOf(rate), std::min(smoothed, highest));
    }
    const auto ticker = QSharedPointer<QCPAxisTickerText>::create();
    for (int power = -12; power <= 0; ++power) {
        ticker->addTick(keyOf(std::pow(10, power)), QString("1e%1").arg(power));
    }
    plot_->xAxis->setTicker(ticker);
    plot_->setWholeRange(keyOf(curve.points.back().rate));
    plot_->setCursorAt(keyOf(curve.suggested.value_or(notANumber)));
    plot_->redraw();
}

void RatePanel::take() {
    for (const auto& [key, value] : rateSettings(workbench_.experiment().train, curve_.suggested.value())) {
        workbench_.set(key, value);
    }
}

void RatePanel::refresh() {
    start_->setText(task_.isBusy() ? tr("Cancel") : tr("Find a learning rate"));
    start_->setEnabled(task_.isBusy() || (workbench_.data() && workbench_.modelSpec() && !run_.usesDevice()));
    take_->setHidden(!curve_.suggested);
    take_->setText(tr("Use %1").arg(curve_.suggested.value_or(0), 0, 'e', 1));
    take_->setEnabled(curve_.suggested != workbench_.experiment().train.learningRate &&
                      workbench_.experiment().train.rate() > 0);
    plot_->setHidden(curve_.points.empty());
    setTextOrHide(status_, curve_.points.empty() ? task_.activity() : qt(describeRates(curve_)));
    setTextOrHide(problem_, task_.problem());
}

} // namespace headroom
