#pragma once

#include "runs/history.h"

#include <QScrollArea>

class QCPGraph;
class QLabel;

namespace headroom {

class LivePlot;

/// A lane for each device of a run: its peak in every step, its throughput, its waiting time and its clips.
class RankLanes : public QScrollArea {
public:
    /// The history must outlive it.
    explicit RankLanes(const RunHistory& history);

    /// Draws what the history has gained since the last call.
    void extend();
    void clear();

private:
    struct Lane {
        QLabel* figures;
        QLabel* clips;
        LivePlot* plot;
        QCPGraph* peak;
        QCPGraph* forecast;
        QCPGraph* budget;
        RankEffort total;
    };

    void addLanes(const std::vector<RankStart>& ranks);
    void describe(std::size_t rank);

    const RunHistory& history_;
    std::vector<Lane> lanes_;
    std::size_t stepsDrawn_ = 0;
    std::optional<std::int64_t> pickedStep_; ///< Without one, the latest.
};

} // namespace headroom
