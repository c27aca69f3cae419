#pragma once

#include "ui/state/forecaster.h"
#include "ui/state/machine.h"
#include "ui/state/preferences.h"
#include "ui/state/run_controller.h"
#include "ui/state/script_controller.h"
#include "ui/state/trace_shelf.h"
#include "ui/state/workbench.h"
#include "ui/window/documents.h"

#include <QMainWindow>

class QLabel;
class QStackedWidget;
class QTabWidget;

namespace headroom {

class DataPage;
class DoctorPage;
class LogPane;
class MemoryPage;
class ModelPage;
class PredictPage;
class ResultsPage;
class RunBar;
class RunsPage;
class ScriptView;
class SearchPage;
class TrainingPage;
class WelcomePage;

/// The pages, the menus and the run's controls.
class MainWindow : public QMainWindow {
public:
    MainWindow();
    ~MainWindow() override;

    /// Opens whatever the paths are: an experiment, a run, a folder of runs, a model, a dataset, audio to classify, a
    /// log, a memory snapshot, or a script to watch.
    void open(const QStringList& paths);

    /// Takes up the theme and the layout of the last time. They are stored only if this is called.
    void restore();
    void showWelcome();

    Workbench& workbench() { return workbench_; }
    Forecaster& forecaster() { return forecaster_; }
    RunController& run() { return run_; }
    TraceShelf& shelf() { return shelf_; }
    ScriptController& script() { return script_; }
    Documents& documents() { return documents_; }
    Machine& machine() { return machine_; }

protected:
    bool focusNextPrevChild(bool next) override;
    void changeEvent(QEvent* event) override;
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    enum class Launch { Here, Detached, Resume };

    // Each gives those of its actions that have a button too.
    QList<QAction*> addFileMenu();
    QList<QAction*> addRunMenu();
    QList<QAction*> addHelpMenu();
    void addRecentMenu(QMenu* file);
    void addEditMenu();
    void addViewMenu();

    QWidget* makeTorchBanner();
    void connectPages();
    void connectSearch();
    void connectLog();
    void turnTo(QWidget* page);
    void openRecent(const QString& path);
    /// Above the pages for some seconds, and in the log.
    void announce(const QString& text);
    void afterRun();
    /// False if the user would rather stay.
    bool mayClose();
    void startRun(Launch how);
    /// Turns to the page with the first setting that the message names.
    void showSettingIn(const QString& message);
    void showTimeline();
    ScriptView& showScript();
    void refreshTitle();

    Preferences preferences_;
    Machine machine_;
    Workbench workbench_;
    RunController run_;
    Forecaster forecaster_;
    TraceShelf shelf_;
    ScriptController script_;
    Documents documents_;
    QStackedWidget* front_;
    QTabWidget* pages_;
    DataPage* dataPage_;
    ModelPage* modelPage_;
    MemoryPage* memoryPage_;
    TrainingPage* trainingPage_;
    ResultsPage* resultsPage_;
    RunsPage* runsPage_;
    DoctorPage* doctorPage_;
    SearchPage* searchPage_;
    PredictPage* predictPage_;
    QLabel* notes_;
    LogPane* log_;
    RunBar* bar_ = nullptr;
    WelcomePage* welcome_ = nullptr;
    bool isRestored_ = false;
    bool closeWhenStopped_ = false;
};

} // namespace headroom
