#pragma once

#include "runs/history.h"
#include "ui/training/smoothed_curve.h"

#include <QWidget>

#include <array>

class QCPGraph;

namespace headroom {

class AllocatorTable;
class LivePlot;

/// Loss beside the task's score, and memory, the learning rate and the allocator's table below. Pretraining adds
/// perplexity and the gradient norm. All share one zoom.
class RunCharts : public QWidget {
public:
    /// `pick` is called with a step that the user clicks on.
    explicit RunCharts(const std::function<void(std::int64_t step)>& pick);

    /// Draws what the history has gained since the last call.
    void extend(const RunHistory& history);
    void clear();
    /// Marks a step in every chart. NaN marks none.
    void setCursorAt(double step);
    /// The weight of the past in the moving average of the training curves, from 0 to under 1.
    void setSmoothing(double smoothing, const RunHistory& history);

private:
    void showTask(const std::string& task, const std::vector<RunHead>& heads = {});
    void extendValidations(const RunHistory& history);
    /// Chance and the probe, as levels behind the score.
    void extendBaselines(const RunHistory& history);
    void extendSteps(const RunHistory& history);
    void extendMemory(const RunHistory& history);
    void clearSteps();
    [[nodiscard]] std::array<LivePlot*, 6> plots() const {
        return {lossPlot_, memoryPlot_, scorePlot_, ratePlot_, healthPlot_, normPlot_};
    }

    LivePlot* lossPlot_;
    LivePlot* memoryPlot_;
    LivePlot* scorePlot_;
    LivePlot* ratePlot_;
    LivePlot* healthPlot_;
    LivePlot* normPlot_;
    AllocatorTable* table_;
    SmoothedCurve loss_;
    SmoothedCurve score_;
    SmoothedCurve health_;
    SmoothedCurve norm_;
    QCPGraph* validationLoss_;
    std::array<QCPGraph*, 2> validationScores_{};
    QCPGraph* validationHealth_;
    QCPGraph* chance_;
    QCPGraph* probe_;
    QCPGraph* skipped_;
    QCPGraph* rate_;
    QCPGraph* allocated_;
    QCPGraph* peak_;
    QCPGraph* reserved_;
    QCPGraph* budget_;
    QCPGraph* forecast_;
    QCPGraph* recoveries_;
    double smoothing_ = 0;
    std::size_t stepsDrawn_ = 0;
    std::size_t samplesDrawn_ = 0;
};

} // namespace headroom
