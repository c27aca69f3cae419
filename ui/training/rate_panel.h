#pragma once

#include "analysis/rate_finder.h"
#include "ui/state/background_task.h"

#include <QWidget>

class QLabel;
class QPushButton;

namespace headroom {

class LivePlot;
class RunController;
class Workbench;

/// The learning-rate finder: its curve, and a button that takes its suggestion.
class RatePanel : public QWidget {
public:
    RatePanel(Workbench& workbench, const RunController& run);

private:
    void press();
    void showCurve(const RateCurve& curve);
    void take();
    void refresh();

    Workbench& workbench_;
    const RunController& run_;
    QPushButton* start_;
    QPushButton* take_;
    LivePlot* plot_;
    QLabel* status_;
    QLabel* problem_;
    Experiment basis_;
    RateCurve curve_;
    BackgroundTask task_;
};

} // namespace headroom
