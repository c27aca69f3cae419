#pragma once

#include "experiment/experiment.h"
#include "ui/state/background_task.h"

#include <QWidget>

class QCheckBox;
class QLabel;
class QLineEdit;
class QPushButton;
class QTableWidget;

namespace headroom {

class RunController;
class ScoresView;
class Workbench;
struct Predictions;

/// A run's scores, and what its best checkpoint is for: new clips, other data, and export.
class ResultsPage : public QWidget {
public:
    ResultsPage(Workbench& workbench, const RunController& run);

    [[nodiscard]] bool canPredict() const;
    void predict(const QStringList& files);
    void exportTo(const QString& folder);

private:
    /// The workbench's data and machine, with the run as the model.
    [[nodiscard]] Experiment settings() const;
    [[nodiscard]] bool isIdle() const;
    void evaluate();
    /// Makes the run the model of the experiment being edited.
    void fineTune();
    void refresh();
    void refreshTools();
    /// What the table of scores does not hold of the chosen head.
    void refreshHead();
    void showPredictions(const Predictions& predictions);

    Workbench& workbench_;
    const RunController& run_;
    QLabel* summary_;
    QPushButton* exportButton_;
    QPushButton* evaluateButton_;
    QCheckBox* withTrained_;
    QPushButton* tuneButton_;
    QLabel* mapTitle_;
    QLineEdit* labelMap_;
    QPushButton* cancelButton_;
    QLabel* status_;
    QLabel* problem_;
    ScoresView* scores_;
    QPushButton* predictButton_;
    QLabel* predictHint_;
    QTableWidget* predictions_;
    QString outcome_;
    BackgroundTask task_;
};

} // namespace headroom
