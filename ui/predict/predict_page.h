#pragma once

#include "predict/predictions.h"
#include "ui/state/background_task.h"

#include <QTimer>
#include <QWidget>

class QLabel;
class QPushButton;
class QSplitter;
class QTableView;

namespace headroom {

class AudioView;
class CalibrationPanel;
class PredictForm;
class PredictionModel;
class RunController;
class ScoreLane;
class Workbench;

/// A model's answers for new audio, as a table and under each clip's waveform.
class PredictPage : public QWidget {
public:
    PredictPage(const Workbench& workbench, const RunController& run);

    [[nodiscard]] bool hasModel() const;
    void setModel(const QString& source);
    void chooseFiles();
    /// Files, folders or tables.
    void predict(const QStringList& paths);
    /// The rows so far, in the format of the name's ending.
    void save(const QString& file);

private:
    /// Parts wait here between the worker's listener and the window's thread.
    struct Inbox {
        std::mutex mutex;
        std::vector<PredictionPart> parts;
    };

    QLayout* makeTools();
    QWidget* makeBody();
    void chooseTarget();
    void takeParts();
    void fitColumns();
    void showHeader();
    void showRow();
    void playRow();
    /// Selects the row at that time of the clip that is shown.
    void pickRow(double seconds);
    void refresh();

    const Workbench& workbench_;
    const RunController& run_;
    PredictForm* form_;
    QPushButton* againButton_;
    QPushButton* stopButton_;
    QPushButton* saveButton_;
    QLabel* status_;
    QLabel* problem_;
    QLabel* hint_;
    QTableView* table_;
    PredictionModel* model_;
    CalibrationPanel* calibration_;
    QWidget* side_;
    AudioView* audio_;
    ScoreLane* lane_;
    QWidget* body_ = nullptr;
    QStringList paths_;
    std::string source_; ///< The model of the rows.
    std::optional<std::size_t> shownClip_;
    QString firstPath_; ///< Of their audio.
    bool areRowsCurrent_ = false;
    bool isComplete_ = false;
    bool isPicking_ = false;
    QString outcome_;
    QString remarks_;
    QString soundProblem_;
    std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
    QTimer collector_;
    BackgroundTask task_;
    BackgroundTask saving_;
};

} // namespace headroom
