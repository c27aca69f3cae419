#include "ui/timeline/side_plots.h"

#include "base/units.h"
#include "ui/timeline/timeline_plot.h"

#include <span>

namespace headroom {
namespace {

/// Those in view, and one more on each side.
template <typename Value>
std::span<const Timeline::Timed<Value>> inView(const std::vector<Timeline::Timed<Value>>& series,
                                               const QCPRange& view) {
    const auto first = std::ranges::lower_bound(series, view.lower, {}, &Timeline::Timed<Value>::seconds);
    const auto end = std::ranges::upper_bound(series, view.upper, {}, &Timeline::Timed<Value>::seconds);
    return {first == series.begin() ? first : first - 1, end == series.end() ? end : end + 1};
}

/// Keeps the least and the greatest of each run of points, so that no more than a few are left for each pixel.
void setExtremes(QCPGraph& graph, const auto& series, std::size_t pixels, const auto& valueOf) {
    graph.data()->clear();
    const std::size_t stride = series.size() / std::max<std::size_t>(pixels, 1) + 1;
    for (std::size_t first = 0; first < series.size(); first += stride) {
        const auto part = series.subspan(first, std::min(stride, series.size() - first));
        const auto [least, most] = std::ranges::minmax_element(part, {}, valueOf);
        graph.addData(std::min(least, most)->seconds, valueOf(*std::min(least, most)));
        if (least != most) {
            graph.addData(std::max(least, most)->seconds, valueOf(*std::max(least, most)));
        }
    }
}

} // namespace

LossStrip::LossStrip() : LivePlot("timeline loss", tr("Loss")), loss_(addSeries({}, Ink::Blue, Style::Thin)) {
    xAxis->setLabel({});
    yAxis->ticker()->setTickCount(2);
    setMinimumHeight(textLines(this, 7));
}

void LossStrip::prepare(const QCPRange& view) {
    if (timeline_ != nullptr) {
        setExtremes(*loss_, inView(timeline_->losses(), view), static_cast<std::size_t>(width()),
                    [](const auto& each) { return each.value; });
        loss_->setScatterStyle(loss_->dataCount() < 60 ? QCPScatterStyle(QCPScatterStyle::ssDisc, 5)
                                                       : QCPScatterStyle());
    }
}

MachinePlot::MachinePlot() : LivePlot("machine", tr("RAM, other programs and disk, GiB")) {
    figures_ = {{addSeries(tr("process"), Ink::Blue, Style::Levels), &Surroundings::residentBytes},
                {addSeries(tr("others"), Ink::Red, Style::Levels), &Surroundings::otherProgramsBytes},
                {addSeries(tr("free RAM"), Ink::Green, Style::Levels), &Surroundings::hostFreeBytes},
                {addSeries(tr("free disk (right)"), Ink::Purple, Style::Levels), &Surroundings::diskFreeBytes}};
    figures_.back().first->setValueAxis(yAxis2);
    xAxis->setLabel(tr("seconds"));
    setAlwaysFromZero();
    putLegendBelowTitle();
}

void MachinePlot::prepare(const QCPRange& view) {
    if (timeline_ == nullptr) {
        return;
    }
    const auto series = inView(timeline_->surroundings(), view);
    for (const auto& [graph, figure] : figures_) {
        const auto valueOf = [figure = figure](const auto& each) {
            return static_cast<double>(each.value.*figure) / gibibyte;
        };
        const bool known = !series.empty() && valueOf(series.back()) >= 0;
        setExtremes(*graph, series.first(known ? series.size() : 0), static_cast<std::size_t>(width()), valueOf);
        if (known) {
            graph->addData(std::max(std::min(view.upper, timeline_->seconds()), series.back().seconds),
                           valueOf(series.back()));
        }
    }
}

LengthScatter::LengthScatter()
    : LivePlot("peak against length", tr("Peak")), training_(addSeries(tr("training"), Ink::Blue, Style::Dots)),
      evaluation_(addSeries(tr("evaluation"), Ink::Purple, Style::Dots)),
      selected_(addSeries(tr("selected"), Ink::Red, Style::Crosses)) {
    xAxis->setLabel(tr("seconds of audio in the micro-batch"));
    setToolTip(tr("Click a dot to see that micro-batch and its clips."));
}

void LengthScatter::setTimeline(const Timeline& timeline, std::size_t selectedPoint) {
    const auto& points = timeline.points();
    const std::int64_t highest = std::max<std::int64_t>(points[timeline.highest()].peakBytes, 1);
    const auto [unitBytes, unit] = chartUnitFor(highest);
    double longest = 0.1;
    for (const Timeline::PassPeak& pass : timeline.passes()) {
        longest = std::max(longest, pass.audioSeconds);
    }
    // Dots that would lie on each other are drawn once, as the highest of them.
    constexpr std::size_t cells = 100;
    const auto cellOf = [](double share) {
        return static_cast<std::size_t>(std::clamp(share, 0.0, 1.0) * (cells - 1));
    };
    std::vector<const Timeline::PassPeak*> grid(2 * cells * cells);
    for (const Timeline::PassPeak& pass : timeline.passes()) {
        const Timeline::Point& point = points[pass.point];
        const std::size_t column = 2 * cellOf(pass.audioSeconds / longest) + (point.phase == Phase::Evaluation ? 1 : 0);
        auto& held = grid[column * cells + cellOf(static_cast<double>(point.peakBytes) / static_cast<double>(highest))];
        held = held == nullptr || point.peakBytes > points[held->point].peakBytes ? &pass : held;
    }
    dots_.clear();
    QVector<QCPGraphData> trained;
    QVector<QCPGraphData> evaluated;
    for (const Timeline::PassPeak* pass : grid) {
        if (pass != nullptr) {
            const QCPGraphData dot(pass->audioSeconds, static_cast<double>(points[pass->point].peakBytes) / unitBytes);
            (points[pass->point].phase == Phase::Evaluation ? evaluated : trained).append(dot);
            dots_.emplace_back(dot, pass->point);
        }
    }
    training_->data()->set(trained);
    evaluation_->data()->set(evaluated);
    selected_->data()->clear();
    if (const TracePass pass = timeline.detailOf(selectedPoint).pass; !pass.clips.empty()) {
        selected_->addData(pass.totalSeconds(), static_cast<double>(points[selectedPoint].peakBytes) / unitBytes);
    }
    setTitle(tr("Peak, %1").arg(unit));
    setWholeRange(longest * 1.03);
    redraw();
}

std::optional<std::size_t> LengthScatter::pointNear(double audioSeconds, double peak) const {
    const auto distance = [&](const auto& dot) {
        return (training_->coordsToPixels(dot.first.key, dot.first.value) -
                training_->coordsToPixels(audioSeconds, peak))
            .manhattanLength();
    };
    const auto nearest = std::ranges::min_element(dots_, {}, distance);
    return nearest == dots_.end() ? std::nullopt : std::optional(nearest->second);
}

} // namespace headroom
