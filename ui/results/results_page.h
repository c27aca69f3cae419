#pragma once

#include "experiment/experiment.h"
#include "ui/state/background_task.h"

#include <QWidget>

class QLabel;
class QPushButton;

namespace headroom {

class CorpusPanel;
class RunController;
class ScoreHeadline;
class ScoresView;
class Workbench;
enum class ExportFormat;
struct ScoreSheet;

/// A run's score and verdict, the tables behind them, and what its best checkpoint is for: new clips, other data, and
/// export.
class ResultsPage : public QWidget {
public:
    ResultsPage(Workbench& workbench, const RunController& run);

    /// `then` is called when the user wants to predict with the run.
    void onPredictWanted(const std::function<void()>& then);
    void exportTo(const QString& folder, ExportFormat format);

private:
    /// The workbench's data and machine, with the run as the model.
    [[nodiscard]] Experiment settings() const;
    [[nodiscard]] bool isIdle() const;
    QLayout* makeTools();
    QPushButton* makeExportButton();
    void bringModel();
    void evaluate();
    /// With the run's own settings, whatever the open experiment has become.
    void crossValidate();
    void showHeadline(const ScoreSheet& sheet, const std::string& metric, const QString& whose);
    /// Makes the run the model of the experiment being edited.
    void fineTune();
    void refresh();
    void refreshTools();
    /// What the table of scores does not hold of the chosen head.
    void refreshHead();

    Workbench& workbench_;
    const RunController& run_;
    ScoreHeadline* headline_;
    QLabel* summary_;
    QPushButton* bringButton_;
    QPushButton* foldsButton_;
    QPushButton* corpusButton_;
    QPushButton* predictButton_;
    QPushButton* exportButton_;
    QPushButton* tuneButton_;
    QPushButton* backButton_;
    QPushButton* cancelButton_;
    CorpusPanel* corpus_;
    QLabel* status_;
    QLabel* problem_;
    ScoresView* scores_;
    enum class Shown { Run, Corpus, Folds };
    Shown shown_ = Shown::Run;
    bool lacksWeights_ = false; ///< They are on its server.
    QString outcome_;
    BackgroundTask task_;
};

} // namespace headroom
