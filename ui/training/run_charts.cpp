#include "ui/training/run_charts.h"

#include "analysis/chance.h"
#include "analysis/verdict.h"
#include "base/units.h"
#include "runs/wording.h"
#include "ui/charts/live_plot.h"
#include "ui/training/allocator_table.h"

#include <QBoxLayout>

#include <cmath>

namespace headroom {
namespace {

double inMebibytes(std::int64_t bytes) {
    return static_cast<double>(bytes) / mebibyte;
}

} // namespace

RunCharts::RunCharts(const std::function<void(std::int64_t)>& pick)
    : lossPlot_(new LivePlot("loss", tr("Loss"))), memoryPlot_(new LivePlot("memory", tr("Tensor memory, MiB"))),
      scorePlot_(new LivePlot("accuracy", tr("Accuracy, %"))), ratePlot_(new LivePlot("rate", tr("Learning rate"))),
      healthPlot_(new LivePlot("perplexity", tr("Perplexity"))),
      normPlot_(new LivePlot("gradient norm", tr("Gradient norm"))), table_(new AllocatorTable) {
    using Style = LivePlot::Style;
    loss_ = {lossPlot_->addSeries({}, Ink::Blue, Style::Faint),
             lossPlot_->addSeries(tr("training"), Ink::Blue, Style::Line)};
    validationLoss_ = lossPlot_->addSeries(tr("validation"), Ink::Orange, Style::Points);
    skipped_ = lossPlot_->addSeries(tr("not finite"), Ink::Red, Style::Crosses);
    score_ = {scorePlot_->addSeries({}, Ink::Blue, Style::Faint),
              scorePlot_->addSeries(tr("training"), Ink::Blue, Style::Line)};
    validationScores_ = {scorePlot_->addSeries(tr("validation"), Ink::Orange, Style::Points),
                         scorePlot_->addSeries(tr("unweighted"), Ink::Green, Style::Points)};
    probe_ = scorePlot_->addSeries(tr("probe"), Ink::Purple, Style::Dashed);
    chance_ = scorePlot_->addSeries(tr("chance"), Ink::Grey, Style::Dashed);
    health_ = {healthPlot_->addSeries({}, Ink::Blue, Style::Faint), healthPlot_->addSeries({}, Ink::Blue, Style::Line)};
    validationHealth_ = healthPlot_->addSeries({}, Ink::Orange, Style::Points);
    norm_ = {normPlot_->addSeries({}, Ink::Blue, Style::Faint), normPlot_->addSeries({}, Ink::Blue, Style::Line)};
    rate_ = ratePlot_->addSeries({}, Ink::Blue, Style::Line);
    allocated_ = memoryPlot_->addSeries(tr("allocated"), Ink::Blue, Style::Faint);
    peak_ = memoryPlot_->addSeries(tr("step peak"), Ink::Blue, Style::Line);
    reserved_ = memoryPlot_->addSeries(tr("reserved"), Ink::Green, Style::Line);
    budget_ = memoryPlot_->addSeries(tr("budget"), Ink::Red, Style::Dashed);
    forecast_ = memoryPlot_->addSeries(tr("forecast"), Ink::Grey, Style::Dashed);
    recoveries_ = memoryPlot_->addSeries(tr("OOM"), Ink::Red, Style::Crosses);

    lossPlot_->setFitsCurves();
    for (LivePlot* plot : {lossPlot_, scorePlot_, memoryPlot_}) {
        plot->putLegendBelowTitle();
    }
    for (LivePlot* source : plots()) {
        source->tickWholeNumbers();
        connect(source, &LivePlot::picked, this,
                [pick](double step) { pick(std::max<std::int64_t>(std::llround(step), 1)); });
        for (LivePlot* other : plots()) {
            if (other != source) {
                connect(source, &LivePlot::zoomed, other, &LivePlot::setZoom);
            }
        }
    }
    auto* top = new QHBoxLayout;
    top->addWidget(lossPlot_, 3);
    top->addWidget(healthPlot_, 2);
    top->addWidget(scorePlot_, 3);
    auto* bottom = new QHBoxLayout;
    bottom->addWidget(memoryPlot_, 13);
    bottom->addWidget(normPlot_, 8);
    bottom->addWidget(ratePlot_, 7);
    table_->setMinimumWidth(textLines(this, 16));
    bottom->addWidget(table_, 8);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->addLayout(top, 8);
    layout->addLayout(bottom, 5);
    showTask(TaskSettings().kind);
}

void RunCharts::showTask(const std::string& task, const std::vector<RunHead>& heads) {
    TaskCharts charts = taskInfo(task).charts;
    lossPlot_->setTitle(heads.empty() ? qt(metricHeading(charts.loss)) : tr("Total loss"));
    scorePlot_->setTitle(qt((heads.empty() ? "" : heads.front().name + ": ") + charts.training.title));
    scorePlot_->setLeastTop(metricInfo(charts.training.metric).isShare ? 100 : 1);
    charts.validation.resize(validationScores_.size());
    for (std::size_t i = 0; i < validationScores_.size(); ++i) {
        validationScores_[i]->setName(qt(charts.validation[i].title));
    }
    healthPlot_->setTitle(qt(metricHeading(charts.health)));
    healthPlot_->setVisible(!charts.health.empty());
    normPlot_->setVisible(!charts.health.empty());
}

void RunCharts::extendValidations(const RunHistory& history) {
    TaskCharts chart = taskInfo(history.start.value().task).charts;
    chart.validation.resize(validationScores_.size());
    for (const auto& [graph, metric] : {std::pair{validationLoss_, chart.loss},
                                        {validationScores_[0], chart.validation[0].metric},
                                        {validationScores_[1], chart.validation[1].metric},
                                        {validationHealth_, chart.health}}) {
        graph->data()->clear();
        for (const EvaluationEvent& evaluation : history.validations) {
            const Scores& scores = evaluation.scores;
            const bool isTotal = graph == validationLoss_ && !scores.heads.empty();
            if (const double value = isTotal ? scores.totalLoss.value_or(notANumber) : plotted(scores.metrics, metric);
                !std::isnan(value)) {
                graph->addData(static_cast<double>(evaluation.step), value);
            }
        }
    }
}

void RunCharts::extendBaselines(const RunHistory& history) {
    if (history.validations.empty()) {
        return;
    }
    const std::string metric = headlineMetric(history.start.value().task);
    const Scores* probe = probeScoresOf(history);
    for (const auto& [graph, score] : {std::pair{chance_, chanceOf(metric, history.validations.back().scores)},
                                       {probe_, probe != nullptr ? probe->of(metric) : notANumber}}) {
        if (const double level = plotted({{metric, score}}, metric); !std::isnan(level)) {
            graph->setData({0, static_cast<double>(history.start.value().totalSteps)}, {level, level});
        }
    }
}

void RunCharts::extend(const RunHistory& history) {
    if (!history.start) {
        return;
    }
    showTask(history.start->task, history.start->heads);
    extendSteps(history);
    extendMemory(history);
    extendValidations(history);
    extendBaselines(history);
    // The axis grows with the run, so that the first steps of a long one can be read.
    const std::int64_t lastShown = std::min(history.start->totalSteps, history.stepsDone() * 5 / 4 + 10);
    for (LivePlot* plot : plots()) {
        plot->setWholeRange(static_cast<double>(lastShown));
        plot->redraw();
    }
}

void RunCharts::clear() {
    clearSteps();
    samplesDrawn_ = 0;
    table_->setStats(std::nullopt, {});
    for (LivePlot* plot : plots()) {
        plot->clearSeries();
    }
}

void RunCharts::setCursorAt(double step) {
    for (LivePlot* plot : plots()) {
        plot->setCursorAt(step);
        plot->redraw();
    }
}

void RunCharts::setSmoothing(double smoothing, const RunHistory& history) {
    smoothing_ = smoothing;
    clearSteps();
    extend(history);
}

void RunCharts::clearSteps() {
    for (SmoothedCurve* curve : {&loss_, &score_, &health_, &norm_}) {
        curve->clear();
    }
    skipped_->data()->clear();
    rate_->data()->clear();
    stepsDrawn_ = 0;
}

void RunCharts::extendSteps(const RunHistory& history) {
    for (; stepsDrawn_ < history.steps.size(); ++stepsDrawn_) {
        const StepEvent& event = history.steps[stepsDrawn_];
        const auto step = static_cast<double>(event.step);
        const TaskCharts& chart = taskInfo(history.start.value().task).charts;
        loss_.add(step, plotted(event.metrics, chart.loss), smoothing_);
        if (event.heads.empty() || !event.heads.front().metrics.empty()) { // The first head may have had no target.
            score_.add(step, std::isfinite(event.loss) ? plotted(event.metrics, chart.training.metric) : notANumber,
                       smoothing_);
        }
        if (!chart.health.empty()) {
            health_.add(step, plotted(event.metrics, chart.health), smoothing_);
            norm_.add(step, event.gradientNorm, smoothing_);
        }
        rate_->addData(step, event.learningRate);
        if (event.skipped) {
            skipped_->addData(step, loss_.weight > 0 ? loss_.sum / loss_.weight : 0);
        }
    }
}

void RunCharts::extendMemory(const RunHistory& history) {
    const StartEvent& start = history.start.value();
    memoryPlot_->setTitle(tr("Tensors on %1, MiB")
                              .arg(!start.ranks.empty()   ? tr("rank 0")
                                   : start.device.isCpu() ? "CPU"
                                                          : qt(start.device.device)));
    for (; samplesDrawn_ < history.memory.size(); ++samplesDrawn_) {
        const auto& [position, phase, stats] = history.memory[samplesDrawn_];
        allocated_->addData(position, inMebibytes(stats.allocatedBytes));
        // One point a step, at the highest of its samples.
        const double step = std::ceil(position);
        const double peak = inMebibytes(stats.recentPeakBytes);
        if (peak_->dataCount() > 0 && std::prev(peak_->data()->end())->key == step) {
            double& value = std::prev(peak_->data()->end())->value;
            value = std::max(value, peak);
        } else {
            peak_->addData(step, peak);
        }
        if (!start.device.isCpu()) {
            reserved_->addData(position, inMebibytes(stats.reservedBytes));
        }
    }
    if (history.memory.empty()) {
        return;
    }
    // A budget far above the peak would flatten the curves; the table states it either way.
    const MemoryStats& latest = history.memory.back().stats;
    if (start.device.budgetBytes < 3 * latest.peakBytes) {
        const double budget = inMebibytes(start.device.budgetBytes);
        budget_->setData({0, static_cast<double>(start.totalSteps)}, {budget, budget});
    }
    if (history.plan) {
        const double planned = inMebibytes(history.plan->peakBytes);
        forecast_->setData({static_cast<double>(history.plan->step), static_cast<double>(start.totalSteps)},
                           {planned, planned});
    }
    recoveries_->data()->clear();
    for (const Incident& failure : history.incidents) {
        const auto step = static_cast<double>(failure.step);
        recoveries_->addData(step, peak_->dataMainValue(std::max(peak_->findEnd(step, false) - 1, 0)));
    }
    table_->setStats(latest, start.device);
}

} // namespace headroom
