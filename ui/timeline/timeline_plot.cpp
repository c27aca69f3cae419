#include "ui/timeline/timeline_plot.h"

#include "base/units.h"

namespace headroom {
namespace {

void addToEnd(QCPGraph& graph, double key, double value) {
    graph.data()->add(QCPGraphData(key, value));
}

/// A level for each column, as a line of the style lsStepLeft.
void setLevels(QCPGraph& graph, const std::vector<TimelineColumn>& columns, const auto& levelOf) {
    for (const TimelineColumn& column : columns) {
        addToEnd(graph, column.fromSeconds, levelOf(column));
    }
    if (!columns.empty()) {
        addToEnd(graph, columns.back().toSeconds, levelOf(columns.back()));
    }
}

std::array<QCPGraph*, allTensorKinds.size()> addKindSeries(LivePlot& plot) {
    constexpr std::array<Ink, allTensorKinds.size()> inks{Ink::Blue,   Ink::Orange, Ink::Green, Ink::Purple,
                                                          Ink::Yellow, Ink::Red,    Ink::Grey};
    std::array<QCPGraph*, allTensorKinds.size()> series{};
    for (std::size_t kind = series.size(); kind-- > 0;) {
        series[kind] =
            plot.addSeries(qt(textOf(allTensorKinds[kind]).title).toLower(), inks[kind], LivePlot::Style::Stack);
        series[kind]->setLayer("grid"); // Under the names of the blocks.
    }
    return series;
}

} // namespace

std::pair<double, QString> chartUnitFor(std::int64_t bytes) {
    return bytes >= 4 * gibibyte ? std::pair<double, QString>(gibibyte, "GiB")
                                 : std::pair<double, QString>(mebibyte, "MiB");
}

TimelinePlot::TimelinePlot()
    : LivePlot("timeline", tr("Memory")), kinds_(addKindSeries(*this)), bands_(new PhaseBands(*this)),
      peak_(addSeries(tr("peak"), Ink::Blue, Style::Levels)),
      reserved_(addSeries(tr("reserved"), Ink::Green, Style::Levels)), free_(addSeries({}, Ink::Purple, Style::Levels)),
      budget_(addSeries(tr("budget"), Ink::Red, Style::Dashed)),
      forecast_(addSeries(tr("forecast"), Ink::Grey, Style::Dashed)),
      failures_(addSeries(tr("OOM"), Ink::Red, Style::Crosses)), otherPeak_(addSeries({}, Ink::Orange, Style::Levels)) {
    xAxis->setLabel(" "); // Room for the key.
    budget_->setLineStyle(QCPGraph::lsStepLeft);
    forecast_->setLineStyle(QCPGraph::lsStepLeft);
    setAlwaysFromZero();
    putLegendBelowTitle();
    legend->setWrap(8);
}

void TimelinePlot::setTimelines(const Timeline& timeline, const Timeline* other, const QString& otherName) {
    timeline_ = &timeline;
    other_ = other;
    otherPeak_->setName(fontMetrics().elidedText(otherName, Qt::ElideMiddle, textLines(this, 7)));
    setWholeRange(timeline.seconds());
}

std::size_t TimelinePlot::pointNear(double seconds) const {
    const double reach = 3 * xAxis->range().size() / std::max(axisRect()->width(), 1);
    return timeline_->highestIn({timeline_->pointAt(seconds - reach), timeline_->pointAt(seconds + reach) + 1});
}

void TimelinePlot::prepare(const QCPRange& view) {
    for (QCPGraph* graph : {peak_, reserved_, free_, budget_, forecast_, failures_, otherPeak_}) {
        graph->data()->clear();
    }
    for (QCPGraph* graph : kinds_) {
        graph->data()->clear();
    }
    if (timeline_ == nullptr || timeline_->isEmpty()) {
        bands_->setBands({}, {});
        return;
    }
    const std::int64_t highest = timeline_->points()[timeline_->highest()].peakBytes;
    QString unit;
    std::tie(unitBytes_, unit) = chartUnitFor(highest);
    const std::string& device = timeline_->header().device;
    setTitle(tr("Tensors on %1, %2").arg(device == "cpu" ? "CPU" : qt(device), unit));
    drawColumns(thinned(*timeline_, view.lower, view.upper, width()));
    drawLimits(view, highest);
    if (other_ != nullptr && view.lower < other_->seconds()) {
        setLevels(*otherPeak_, thinned(*other_, view.lower, view.upper, width()),
                  [this](const TimelineColumn& column) { return scaled(other_->points()[column.highest].peakBytes); });
    }
}

void TimelinePlot::drawColumns(const std::vector<TimelineColumn>& columns) {
    const auto& points = timeline_->points();
    std::vector<PhaseBands::Band> bands;
    std::int64_t leastFree = columns.front().leastFreeBytes;
    std::size_t first = timeline_->pointAt(xAxis->range().lower);
    for (const TimelineColumn& column : columns) {
        const Owner owner = first == column.last ? points[first].owner : noOwner;
        if (owner == noOwner && !bands.empty() && bands.back().phase == column.phase && bands.back().block.isEmpty()) {
            bands.back().toSeconds = column.toSeconds;
        } else {
            bands.push_back({column.fromSeconds, column.toSeconds, column.phase,
                             owner == noOwner ? QString() : qt(timeline_->ownerName(owner))});
        }
        if (column.leastFreeBytes >= 0 && (leastFree < 0 || column.leastFreeBytes < leastFree)) {
            leastFree = column.leastFreeBytes;
        }
        first = column.last + 1;
    }
    bands_->setBands(std::move(bands), timeline_->header().timed ? tr("seconds") : tr("events"));
    drawKinds(columns);
    setLevels(*peak_, columns, [&](const TimelineColumn& column) { return scaled(points[column.highest].peakBytes); });
    if (timeline_->header().device != "cpu") { // The CPU reserves only what is allocated.
        setLevels(*reserved_, columns, [&](const TimelineColumn& column) { return scaled(column.mostReservedBytes); });
    }
    if (leastFree >= 0) {
        // Far more free memory than tensors would flatten their curve.
        const bool apart = leastFree > 3 * points[timeline_->highest()].peakBytes;
        const auto [unitBytes, unit] = apart ? chartUnitFor(leastFree) : std::pair(unitBytes_, QString());
        free_->setValueAxis(apart ? yAxis2 : yAxis);
        free_->setName(apart ? tr("free (right)") : tr("free"));
        yAxis2->setLabel(tr("free, %1").arg(unit));
        setLevels(*free_, columns, [unitBytes = unitBytes](const TimelineColumn& column) {
            return column.leastFreeBytes < 0 ? notANumber : static_cast<double>(column.leastFreeBytes) / unitBytes;
        });
    }
}

void TimelinePlot::drawKinds(const std::vector<TimelineColumn>& columns) {
    const auto& points = timeline_->points();
    for (std::size_t place = 0; place < kinds_.size(); ++place) {
        constexpr double leastShare = Timeline::Point::wholeShare / 200;
        const auto showsIt = [&](const TimelineColumn& column) {
            return points[column.highest].kindShares[place] >= leastShare;
        };
        if (std::ranges::any_of(columns, showsIt)) {
            setLevels(*kinds_[place], columns, [&](const TimelineColumn& column) {
                return points[column.highest].bytesUpTo(allTensorKinds[place]) / unitBytes_;
            });
        }
    }
}

void TimelinePlot::drawLimits(const QCPRange& view, std::int64_t topBytes) {
    const auto& limits = timeline_->limits();
    const auto draw = [&](QCPGraph& graph, std::int64_t Timeline::Limits::*limit) {
        for (std::size_t i = 0; i < limits.size(); ++i) {
            const double from = std::max(limits[i].seconds, view.lower);
            const double to =
                std::min(i + 1 < limits.size() ? limits[i + 1].seconds : timeline_->seconds(), view.upper);
            if (const std::int64_t bytes = limits[i].value.*limit; from < to && bytes > 0 && bytes <= 3 * topBytes) {
                addToEnd(graph, from, scaled(bytes));
                addToEnd(graph, to, scaled(bytes));
            }
        }
    };
    draw(*budget_, &Timeline::Limits::budgetBytes);
    draw(*forecast_, &Timeline::Limits::forecastBytes);
    if (const std::int64_t budget = limits.back().value.budgetBytes; budget > 3 * topBytes) {
        setTitle(tr("%1 (the budget is %2)").arg(title(), qt(formatBytes(budget))));
    }
    for (const std::size_t failure : timeline_->failures()) {
        if (const Timeline::Point& point = timeline_->points()[failure]; view.contains(point.seconds)) {
            addToEnd(*failures_, point.seconds, scaled(point.peakBytes));
        }
    }
}

} // namespace headroom
