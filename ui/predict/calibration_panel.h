#pragma once

#include "analysis/calibration.h"
#include "ui/state/background_task.h"

#include <QWidget>

class QCPGraph;
class QLabel;
class QSpinBox;

namespace headroom {

class LivePlot;

/// How far a model's confidence can be trusted, and the threshold for "unsure".
class CalibrationPanel : public QWidget {
    Q_OBJECT

public:
    CalibrationPanel();

    /// It reads the run's held-out scores in the background. `temperature` is what the predictions had.
    void showModel(const std::string& source, const std::string& head, std::optional<double> temperature);
    [[nodiscard]] double unsureBelow() const;

signals:
    void thresholdChanged();

private:
    void refresh();

    LivePlot* chart_;
    QCPGraph* ideal_;
    QCPGraph* before_;
    QCPGraph* after_;
    QSpinBox* threshold_;
    QLabel* effect_;
    QLabel* summary_;
    std::optional<double> temperature_;
    std::optional<Calibration> calibration_;
    BackgroundTask reading_;
};

} // namespace headroom
