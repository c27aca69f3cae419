#pragma once

#include "ui/state/forecaster.h"
#include "ui/state/run_controller.h"
#include "ui/state/trace_shelf.h"
#include "ui/state/workbench.h"
#include "ui/window/documents.h"

#include <QMainWindow>

class QLabel;
class QTabWidget;

namespace headroom {

class DataPage;
class DoctorPage;
class MemoryPage;
class ModelPage;
class ResultsPage;
class RunBar;
class RunsPage;
class TrainingPage;

/// The pages, the menus and the run's controls.
class MainWindow : public QMainWindow {
public:
    MainWindow();
    ~MainWindow() override;

    /// Opens whatever the paths are: an experiment, a run, a folder of runs, a model, a dataset, audio to classify, a
    /// log or a memory snapshot.
    void open(const QStringList& paths);

    Workbench& workbench() { return workbench_; }
    Forecaster& forecaster() { return forecaster_; }
    RunController& run() { return run_; }
    TraceShelf& shelf() { return shelf_; }
    Documents& documents() { return documents_; }

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    enum class Launch { Here, Detached, Resume };

    void addFileMenu();
    QList<QAction*> addRunMenu();
    void addViewAndHelpMenus();
    void startRun(Launch how);
    /// Turns to the page with the first setting that the message names.
    void showSettingIn(const QString& message);
    void showTimeline();
    void refreshTitle();

    Workbench workbench_;
    RunController run_;
    Forecaster forecaster_;
    TraceShelf shelf_;
    Documents documents_;
    QTabWidget* pages_;
    DataPage* dataPage_;
    ModelPage* modelPage_;
    MemoryPage* memoryPage_;
    TrainingPage* trainingPage_;
    ResultsPage* resultsPage_;
    RunsPage* runsPage_;
    DoctorPage* doctorPage_;
    QLabel* notes_;
    RunBar* bar_ = nullptr;
    bool closeWhenStopped_ = false;
};

} // namespace headroom
