#pragma once

#include "ui/state/background_task.h"

#include <QWidget>

class QLabel;
class QPushButton;
class QTableWidget;

namespace headroom {

class RunController;
class Workbench;
struct Prediction;

/// How the run's best checkpoint scored, and what it says of new clips.
class ResultsPage : public QWidget {
public:
    ResultsPage(const Workbench& workbench, const RunController& run);

    [[nodiscard]] bool canPredict() const;
    void predict(const QStringList& files);

private:
    void refresh();
    void refreshPredicting();
    void showPredictions(const std::vector<Prediction>& predictions);

    const Workbench& workbench_;
    const RunController& run_;
    QLabel* summary_;
    QLabel* confusionTitle_;
    QTableWidget* confusion_;
    QPushButton* predictButton_;
    QLabel* predictStatus_;
    QLabel* predictProblem_;
    QTableWidget* predictions_;
    BackgroundTask predict_;
};

} // namespace headroom
