#pragma once

#include "runs/history.h"
#include "ui/training/smoothed_curve.h"

#include <QScrollArea>

namespace headroom {

class LivePlot;

/// For a run with several heads: a row for each, with its loss beside its score. All share one zoom.
class HeadCharts : public QScrollArea {
public:
    HeadCharts();

    /// Draws what the history has gained since the last call.
    void extend(const RunHistory& history);
    void clear();
    /// As RunCharts::setSmoothing().
    void setSmoothing(double smoothing, const RunHistory& history);

private:
    struct Chart {
        std::size_t head = 0;
        std::string metric; ///< Of the steps.
        LivePlot* plot = nullptr;
        SmoothedCurve training;
        std::vector<std::pair<std::string, QCPGraph*>> validation; ///< By the metrics' names.
    };

    void layOut(const std::vector<RunHead>& heads);
    LivePlot* addChart(std::size_t place, const RunHead& head, const TaskCharts& what);
    void extend(Chart& chart, const RunHistory& history) const;

    std::vector<Chart> charts_;
    double smoothing_ = 0;
    std::size_t stepsDrawn_ = 0;
};

} // namespace headroom
