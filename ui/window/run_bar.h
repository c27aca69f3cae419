#pragma once

#include <QFrame>

#include <functional>

class QAction;
class QLabel;
class QProgressBar;
class QPushButton;

namespace headroom {

class Forecaster;
class RunController;

/// Always in view: the forecast, the run's state, progress and peak, what went wrong, and the run's controls.
class RunBar : public QFrame {
public:
    RunBar(const RunController& run, const Forecaster& forecaster, const QList<QAction*>& controls,
           const std::function<void()>& showReport);

    /// Stays until the next run starts, or until it is replaced.
    void showProblem(const QString& text);

private:
    void refresh();
    void refreshForecast();
    void refreshWarning();
    [[nodiscard]] QString stateText() const;
    [[nodiscard]] QString memoryText() const;

    const RunController& run_;
    const Forecaster& forecaster_;
    QLabel* problem_;
    QLabel* warning_;
    QPushButton* report_;
    QLabel* state_;
    QLabel* memory_;
    QLabel* forecast_;
    QProgressBar* progress_;
};

} // namespace headroom
