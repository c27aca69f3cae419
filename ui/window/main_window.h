#pragma once

#include "ui/state/forecaster.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"
#include "ui/window/documents.h"

#include <QMainWindow>

class QLabel;
class QTabWidget;

namespace headroom {

class DataPage;
class ModelPage;
class ResultsPage;
class RunBar;
class TrainingPage;

/// The pages, the menus and the run's controls.
class MainWindow : public QMainWindow {
public:
    MainWindow();
    ~MainWindow() override;

    /// Opens whatever the paths are: an experiment, a run, a model, a dataset, or audio to classify.
    void open(const QStringList& paths);

    Workbench& workbench() { return workbench_; }
    Forecaster& forecaster() { return forecaster_; }
    RunController& run() { return run_; }
    Documents& documents() { return documents_; }

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    void addFileMenu();
    QList<QAction*> addRunMenu();
    void addViewAndHelpMenus();
    void startRun(bool resume);
    /// Turns to the page with the first setting that the message names.
    void showSettingIn(const QString& message);
    void refreshTitle();

    Workbench workbench_;
    RunController run_;
    Forecaster forecaster_;
    Documents documents_;
    QTabWidget* pages_;
    DataPage* dataPage_;
    ModelPage* modelPage_;
    TrainingPage* trainingPage_;
    ResultsPage* resultsPage_;
    QLabel* notes_;
    RunBar* bar_ = nullptr;
    bool closeWhenStopped_ = false;
};

} // namespace headroom
