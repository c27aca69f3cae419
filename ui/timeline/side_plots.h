#pragma once

// The charts beside the timeline. Each is given a timeline that lives until the next is given.

#include "memory/trace/timeline.h"
#include "ui/charts/live_plot.h"

namespace headroom {

/// The training loss against the timeline's time.
class LossStrip : public LivePlot {
public:
    LossStrip();
    void setTimeline(const Timeline& timeline) { timeline_ = &timeline; }

protected:
    void prepare(const QCPRange& view) override;

private:
    const Timeline* timeline_ = nullptr;
    QCPGraph* loss_;
};

/// RAM, other programs and the disk against that time.
class MachinePlot : public LivePlot {
public:
    MachinePlot();
    void setTimeline(const Timeline& timeline) { timeline_ = &timeline; }

protected:
    void prepare(const QCPRange& view) override;

private:
    const Timeline* timeline_ = nullptr;
    std::vector<std::pair<QCPGraph*, std::int64_t Surroundings::*>> figures_;
};

/// Each micro-batch's peak against the length of its audio.
class LengthScatter : public LivePlot {
public:
    LengthScatter();
    void setTimeline(const Timeline& timeline, std::size_t selectedPoint);
    /// The highest point of the micro-batch whose dot is nearest.
    [[nodiscard]] std::optional<std::size_t> pointNear(double audioSeconds, double peak) const;

private:
    QCPGraph* training_;
    QCPGraph* evaluation_;
    QCPGraph* selected_;
    std::vector<std::pair<QCPGraphData, std::size_t>> dots_;
};

} // namespace headroom
