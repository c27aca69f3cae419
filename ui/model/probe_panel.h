#pragma once

#include "analysis/probe.h"
#include "ui/state/background_task.h"

#include <QWidget>

class QLabel;
class QPushButton;

namespace headroom {

class RunController;
class Workbench;

/// Probes the layers on request, and keeps the outcome for as long as the experiment is one that it speaks of.
class ProbePanel : public QWidget {
    Q_OBJECT

public:
    ProbePanel(Workbench& workbench, const RunController& run);

    /// Null while there is none.
    [[nodiscard]] const LayerProbe* probe() const { return probe_ ? &*probe_ : nullptr; }
    /// They come after the probe, and their times last.
    [[nodiscard]] const std::vector<TapCost>& costs() const { return costs_; }

signals:
    void changed();
    /// Its run is a probe alone.
    void modelWanted(const Experiment& experiment);

private:
    void press();
    void findCosts(bool timed);
    void followExperiment();
    void refresh();

    Workbench& workbench_;
    const RunController& run_;
    QPushButton* start_;
    QPushButton* take_;
    QPushButton* keep_;
    QLabel* status_;
    QLabel* problem_;
    Experiment basis_;
    std::optional<LayerProbe> probe_;
    std::vector<TapCost> costs_;
    bool probing_ = false;
    BackgroundTask measuring_; ///< On the device.
    BackgroundTask forecasting_;
};

} // namespace headroom
