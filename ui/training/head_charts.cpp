#include "ui/training/head_charts.h"

#include "runs/wording.h"
#include "ui/charts/live_plot.h"

#include <QGridLayout>

#include <cmath>

namespace headroom {

HeadCharts::HeadCharts() {
    setObjectName("head charts");
    setAccessibleName(tr("Charts of each head"));
    setWidgetResizable(true);
    setFrameShape(QFrame::NoFrame);
}

void HeadCharts::extend(const RunHistory& history) {
    if (!history.start || history.start->heads.empty()) {
        return;
    }
    if (charts_.empty()) {
        layOut(history.start->heads);
    }
    const std::int64_t lastShown = std::min(history.start->totalSteps, history.stepsDone() * 5 / 4 + 10);
    for (Chart& chart : charts_) {
        extend(chart, history);
        chart.plot->setWholeRange(static_cast<double>(lastShown));
        chart.plot->redraw();
    }
    stepsDrawn_ = history.steps.size();
}

void HeadCharts::clear() {
    charts_.clear();
    delete takeWidget();
    stepsDrawn_ = 0;
}

void HeadCharts::setSmoothing(double smoothing, const RunHistory& history) {
    smoothing_ = smoothing;
    for (Chart& chart : charts_) {
        chart.training.clear();
    }
    stepsDrawn_ = 0;
    extend(history);
}

void HeadCharts::layOut(const std::vector<RunHead>& heads) {
    auto* content = new QWidget;
    auto* grid = new QGridLayout(content);
    grid->setContentsMargins({});
    for (std::size_t place = 0; const RunHead& head : heads) {
        const TaskCharts& own = taskInfo(head.task).charts;
        const TaskCharts loss{{own.loss, metricHeading(own.loss)}, {{own.loss, "validation"}}};
        const auto row = static_cast<int>(place);
        grid->addWidget(addChart(place, head, loss), row, 0);
        grid->addWidget(addChart(place++, head, own), row, 1);
    }
    for (const Chart& source : charts_) {
        for (const Chart& other : charts_) {
            if (&other != &source) {
                connect(source.plot, &LivePlot::zoomed, other.plot, &LivePlot::setZoom);
            }
        }
    }
    setWidget(content);
}

LivePlot* HeadCharts::addChart(std::size_t place, const RunHead& head, const TaskCharts& what) {
    using Style = LivePlot::Style;
    const std::string& metric = what.training.metric;
    auto* plot = new LivePlot(qt(head.name + "." + metric), qt(head.name + ": " + what.training.title));
    plot->tickWholeNumbers();
    plot->setMinimumHeight(textLines(this, 8));
    plot->setLeastTop(metricInfo(metric).isShare ? 100 : 0);
    if (metric == taskInfo(head.task).charts.loss) {
        plot->setFitsCurves();
    }
    Chart chart{
        place,
        metric,
        plot,
        {plot->addSeries({}, Ink::Blue, Style::Faint), plot->addSeries(tr("training"), Ink::Blue, Style::Line)}};
    for (const TaskCharts::Series& series : what.validation) {
        const Ink ink = chart.validation.empty() ? Ink::Orange : Ink::Green;
        chart.validation.emplace_back(series.metric, plot->addSeries(qt(series.title), ink, Style::Points));
    }
    charts_.push_back(std::move(chart));
    return plot;
}

void HeadCharts::extend(Chart& chart, const RunHistory& history) const {
    for (std::size_t place = stepsDrawn_; place < history.steps.size(); ++place) {
        const StepEvent& step = history.steps[place];
        if (chart.head < step.heads.size() && !step.heads[chart.head].metrics.empty()) {
            chart.training.add(static_cast<double>(step.step), plotted(step.heads[chart.head].metrics, chart.metric),
                               smoothing_);
        }
    }
    for (const auto& [metric, graph] : chart.validation) {
        graph->data()->clear();
        for (const EvaluationEvent& evaluation : history.validations) {
            const std::vector<HeadScores>& heads = evaluation.scores.heads;
            const double value =
                chart.head < heads.size() ? plotted(heads[chart.head].scores.metrics, metric) : notANumber;
            if (!std::isnan(value)) {
                graph->addData(static_cast<double>(evaluation.step), value);
            }
        }
    }
}

} // namespace headroom
