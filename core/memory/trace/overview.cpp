#include "memory/trace/overview.h"

#include "base/format.h"

#include <algorithm>

namespace headroom {
namespace {

enum FigureGroup { wholePeak, kindsAtPeak, phasePeaks, stepTime, phaseTimes, ownersAtPeak };

/// Each figure has its value in `first`.
std::vector<std::pair<FigureGroup, Contrast>> figuresOf(const Timeline& timeline) {
    const TraceOverview overview = overviewOf(timeline);
    const auto real = [](std::int64_t bytes) { return static_cast<double>(bytes); };
    std::vector<std::pair<FigureGroup, Contrast>> figures{
        {wholePeak, {"Peak", real(overview.peakBytes), 0, true, true}}};
    for (const TensorKind kind : allTensorKinds) {
        figures.push_back({kindsAtPeak, {fmt::format("  {}", textOf(kind).title), real(overview.atPeak.of(kind))}});
    }
    double stepSeconds = 0;
    const double steps = std::max(real(overview.steps), 1.0);
    for (const auto& [phase, peakBytes, seconds] : overview.phases) {
        figures.push_back({phasePeaks, {fmt::format("Peak in {}", phaseName(phase)), real(peakBytes)}});
        if (overview.steps > 0 && phase >= Phase::Forward && phase <= Phase::Optimizer) {
            figures.push_back({phaseTimes, {fmt::format("  {}", phaseName(phase)), seconds / steps, 0, false}});
            stepSeconds += seconds / steps;
        }
    }
    figures.push_back({stepTime, {"Step time", stepSeconds, 0, false, true}});
    for (std::size_t place = 0; place < overview.atPeak.owners.size(); ++place) {
        const auto owner = static_cast<Owner>(place);
        figures.push_back(
            {ownersAtPeak, {timeline.ownerName(owner) + ", at the peak", real(overview.atPeak.of(owner))}});
    }
    return figures;
}

} // namespace

TraceOverview overviewOf(const Timeline& timeline) {
    const MemorySample peak = timeline.detailOf(timeline.highest()).sample;
    TraceOverview overview{peak.peakBytes, peak.atPeak};
    std::map<Phase, PhaseTotals> phases;
    for (std::size_t place = 0; place < timeline.points().size(); ++place) {
        const Timeline::Point& point = timeline.points()[place];
        PhaseTotals& totals = phases.try_emplace(point.phase, PhaseTotals{point.phase}).first->second;
        totals.peakBytes = std::max(totals.peakBytes, point.peakBytes);
        totals.seconds += point.seconds - timeline.startOf(place);
    }
    for (const auto& entry : phases) {
        overview.phases.push_back(entry.second);
    }
    overview.steps = std::ssize(timeline.losses());
    return overview;
}

std::vector<Timeline::PassPeak> highestPasses(const Timeline& timeline, std::size_t count) {
    std::vector<Timeline::PassPeak> passes(std::min(count, timeline.passes().size()));
    const auto peakOf = [&](const Timeline::PassPeak& pass) { return timeline.points()[pass.point].peakBytes; };
    std::ranges::partial_sort_copy(timeline.passes(), passes, std::greater(), peakOf, peakOf);
    return passes;
}

std::vector<Contrast> compareTraces(const Timeline& first, const Timeline& second) {
    auto figures = figuresOf(first);
    for (auto [group, figure] : figuresOf(second)) {
        std::swap(figure.first, figure.second);
        const auto known = std::ranges::find(figures, figure.name, [](const auto& each) { return each.second.name; });
        if (known == figures.end()) {
            figures.emplace_back(group, figure);
        } else {
            known->second.second = figure.second;
        }
    }
    std::ranges::stable_sort(figures, {}, &std::pair<FigureGroup, Contrast>::first);
    std::vector<Contrast> contrasts;
    for (const auto& [group, figure] : figures) {
        // A phase that one of them never had is no difference in memory.
        if (group == phasePeaks ? figure.first != 0 && figure.second != 0 : figure.first != 0 || figure.second != 0) {
            contrasts.push_back(figure);
        }
    }
    return contrasts;
}

} // namespace headroom
