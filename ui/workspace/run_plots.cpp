#include "ui/workspace/run_plots.h"

#include "analysis/run_tables.h"
#include "base/units.h"
#include "ui/charts/live_plot.h"

namespace headroom {
namespace {

/// Shares are drawn as percentages.
double plotScaleOf(const std::string& metric) {
    return metricInfo(metric).isShare ? 100 : 1;
}

QString plotTitleOf(const std::string& metric) {
    return qt(metricInfo(metric).title) + QString(metricInfo(metric).isShare ? ", %" : "");
}

} // namespace

RunPlots::RunPlots()
    : loss_(new LivePlot("run losses", tr("Training loss"))),
      score_(new LivePlot("run scores", tr("Validation score"))),
      memory_(new LivePlot("score against memory", tr("Score vs memory"))), split_(new QComboBox),
      hint_(makeLabel({}, "plots hint")) {
    memory_->addSeries({}, Ink::Grey, LivePlot::Style::Dots)
        ->setScatterStyle({QCPScatterStyle::ssCircle, textLines(this, 0.45) * 1.0});
    for (const Ink ink : runInks) {
        loss_->addSeries({}, ink, LivePlot::Style::Line);
        score_->addSeries({}, ink, LivePlot::Style::Points);
        memory_->addSeries({}, ink, LivePlot::Style::Dots)
            ->setScatterStyle({QCPScatterStyle::ssDisc, textLines(this, 0.7) * 1.0});
    }
    memory_->xAxis->setLabel(tr("peak memory, MiB"));
    memory_->setToolTip(tr("Click a dot to select its run."));
    split_->setObjectName("plotted split");
    split_->setAccessibleName(tr("Score to plot against memory"));
    split_->addItems({tr("Validation score vs memory"), tr("Test score vs memory")});
    setTextInk(hint_, Ink::Grey);
    auto* grid = new QGridLayout(this);
    grid->addWidget(hint_, 0, 0, 1, 2);
    grid->addWidget(split_, 0, 2);
    for (int column = 0; LivePlot * plot : {loss_, score_, memory_}) {
        grid->addWidget(plot, 1, column);
        grid->setColumnStretch(column++, 1);
    }
    grid->setRowStretch(1, 1);
    connect(split_, &QComboBox::currentIndexChanged, this, &RunPlots::drawDots);
    connect(memory_, &LivePlot::picked, this, &RunPlots::pickNear);
    connect(loss_, &LivePlot::zoomed, score_, &LivePlot::setZoom);
    connect(score_, &LivePlot::zoomed, loss_, &LivePlot::setZoom);
    connect(&reading_, &BackgroundTask::changed, this, [this] {
        if (!reading_.problem().isEmpty()) {
            hint_->setText(reading_.problem());
        }
    });
}

void RunPlots::setCurves(std::vector<RunEntry> chosen) {
    hint_->setText(chosen.size() > runInks.size()
                       ? tr("The first %1 of the selected runs are drawn.").arg(runInks.size())
                       : (std::ranges::any_of(chosen, &RunEntry::isCrossValidation)
                              ? tr("A cross-validation's curves are those of its folds, which are listed too.")
                              : tr("Click a run for its curves. Ctrl+click or Shift+click draws several together.")));
    chosen.resize(std::min(chosen.size(), runInks.size()));
    reading_.start({}, [this, chosen](const Monitor& monitor) {
        std::vector<RunCurves> curves;
        for (const RunEntry& run : chosen) {
            monitor.check();
            curves.push_back(curvesOf(run));
            if (run.metric != chosen.front().metric) {
                curves.back().score.clear();
            }
        }
        curves.resize(runInks.size());
        return [this, curves, metric = chosen.empty() ? std::nullopt : std::optional(chosen.front().metric)] {
            double last = 0;
            const auto draw = [&last](QCPGraph* graph, const RunCurves::Points& points, double scale) {
                graph->data()->clear();
                for (const auto& [step, value] : points) {
                    graph->addData(step, std::isfinite(value) ? scale * value : notANumber);
                    last = std::max(last, step);
                }
            };
            for (int place = 0; const RunCurves& own : curves) {
                draw(loss_->graph(place), own.loss, 1);
                draw(score_->graph(place++), own.score, metric ? plotScaleOf(*metric) : 1);
            }
            score_->setTitle(metric ? tr("Validation %1").arg(plotTitleOf(*metric)) : tr("Validation score"));
            for (LivePlot* plot : {loss_, score_}) {
                plot->setWholeRange(last);
                plot->redraw();
            }
        };
    });
}

void RunPlots::setDots(const std::vector<RunEntry>& all, const std::vector<RunEntry>& chosen) {
    // Scores of different kinds share no axis.
    const std::string metric =
        chosen.empty() ? (all.empty() ? RunEntry().metric : all.front().metric) : chosen.front().metric;
    const auto colored = std::span(chosen).first(std::min(chosen.size(), runInks.size()));
    dots_.clear();
    for (const RunEntry& run : all) {
        if (run.metric == metric && run.peakBytes > 0) {
            const auto place =
                static_cast<std::size_t>(std::ranges::find(colored, run.folder, &RunEntry::folder) - colored.begin());
            dots_.push_back({run.folder,
                             static_cast<double>(run.peakBytes) / mebibyte,
                             {plotScaleOf(metric) * run.validation, plotScaleOf(metric) * run.test.mean},
                             place < colored.size() ? place + 1 : 0});
        }
    }
    const QString title = plotTitleOf(metric);
    memory_->setTitle(title.first(1).toUpper() + title.sliced(1));
    drawDots();
}

void RunPlots::drawDots() {
    for (int series = 0; series < memory_->graphCount(); ++series) {
        memory_->graph(series)->data()->clear();
    }
    double largest = 0;
    for (const Dot& dot : dots_) {
        if (const double score = dot.scores[static_cast<std::size_t>(split_->currentIndex())]; std::isfinite(score)) {
            memory_->graph(static_cast<int>(dot.series))->addData(dot.mebibytes, score);
            largest = std::max(largest, dot.mebibytes);
        }
    }
    memory_->setWholeRange(1.05 * largest);
    memory_->redraw();
}

void RunPlots::pickNear(double key, double value) {
    double nearest = textLines(this, 1);
    fs::path folder;
    for (const Dot& dot : dots_) {
        const double score = dot.scores[static_cast<std::size_t>(split_->currentIndex())];
        const double distance =
            std::hypot(memory_->xAxis->coordToPixel(dot.mebibytes) - memory_->xAxis->coordToPixel(key),
                       memory_->yAxis->coordToPixel(score) - memory_->yAxis->coordToPixel(value));
        if (distance < nearest) {
            nearest = distance;
            folder = dot.folder;
        }
    }
    if (!folder.empty()) {
        emit picked(folder);
    }
}

} // namespace headroom
