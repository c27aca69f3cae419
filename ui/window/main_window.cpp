#include "ui/window/main_window.h"

#include "analysis/cross_validation.h"
#include "analysis/workspace.h"
#include "audio/file_kinds.h"
#include "base/paths.h"
#include "base/system.h"
#include "data/import/sources.h"
#include "experiment/experiment_file.h"
#include "runs/run_folder.h"
#include "runs/wording.h"
#include "ui/common/tab_order.h"
#include "ui/common/table_copy.h"
#include "ui/common/widgets.h"
#include "ui/data/data_page.h"
#include "ui/doctor/doctor_page.h"
#include "ui/memory/memory_page.h"
#include "ui/memory/script_view.h"
#include "ui/model/model_page.h"
#include "ui/model/probe_panel.h"
#include "ui/predict/predict_page.h"
#include "ui/results/results_page.h"
#include "ui/search/search_page.h"
#include "ui/training/training_page.h"
#include "ui/window/log_pane.h"
#include "ui/window/machine_dialog.h"
#include "ui/window/notification.h"
#include "ui/window/run_bar.h"
#include "ui/window/welcome_page.h"
#include "ui/workspace/runs_page.h"

#include <QAction>
#include <QBoxLayout>
#include <QDropEvent>
#include <QFileInfo>
#include <QLabel>
#include <QMimeData>
#include <QPushButton>
#include <QRegularExpression>
#include <QScreen>
#include <QStackedWidget>
#include <QTabWidget>

#include <utility>

namespace headroom {
namespace {

bool holdsFiles(const QMimeData& data) {
    return !data.urls().isEmpty() && data.urls().first().isLocalFile();
}

QString describeUnsentStop(const RunController& run) {
    return QObject::
        tr("%1 has not confirmed the stop of %2, which may go on there. It is told again when you next open that run.")
            .arg(run.host(), qt(run.folder().filename().string()));
}

} // namespace

MainWindow::MainWindow()
    : forecaster_(workbench_, run_), shelf_(run_), script_(shelf_), documents_(workbench_, run_, this),
      front_(new QStackedWidget), pages_(new QTabWidget), dataPage_(new DataPage(workbench_, run_)),
      modelPage_(new ModelPage(workbench_, forecaster_, run_)),
      memoryPage_(new MemoryPage(workbench_, forecaster_, run_, shelf_, script_)),
      trainingPage_(new TrainingPage(workbench_, run_, shelf_)), resultsPage_(new ResultsPage(workbench_, run_)),
      runsPage_(new RunsPage(workbench_, run_)), doctorPage_(new DoctorPage(workbench_.serverChoice())),
      searchPage_(new SearchPage(workbench_, run_)), predictPage_(new PredictPage(workbench_, run_)),
      notes_(makeLabel({}, "notes")), log_(new LogPane(run_)) {
    pages_->setAccessibleName(tr("Pages"));
    pages_->setObjectName("pages");
    pages_->addTab(dataPage_, tr("Data"));
    pages_->addTab(modelPage_, tr("Model"));
    pages_->addTab(memoryPage_, tr("Memory"));
    pages_->addTab(trainingPage_, tr("Training"));
    pages_->addTab(resultsPage_, tr("Results"));
    pages_->addTab(runsPage_, tr("Runs"));
    pages_->addTab(doctorPage_, tr("Doctor"));
    pages_->addTab(searchPage_, tr("Auto"));
    pages_->addTab(predictPage_, tr("Predict"));
    QList<QAction*> starts = addFileMenu();
    addEditMenu();
    bar_ = new RunBar(run_, forecaster_, addRunMenu(), [this] {
        turnTo(memoryPage_);
        memoryPage_->showLatestReport();
    });
    addViewMenu();
    starts += addHelpMenu();
    welcome_ = new WelcomePage(preferences_, starts);
    front_->addWidget(pages_);
    front_->addWidget(welcome_);

    notes_->setContentsMargins(textLines(this, 0.6), textLines(this, 0.3), textLines(this, 0.6), 0);
    setCentralWidget(new QWidget);
    auto* layout = new QVBoxLayout(centralWidget());
    layout->setContentsMargins({});
    layout->addWidget(makeTorchBanner());
    layout->addWidget(notes_);
    layout->addWidget(front_, 1);
    layout->addWidget(bar_);
    addDockWidget(Qt::BottomDockWidgetArea, log_);
    log_->hide();
    letTabMoveOn(this);
    letTablesCopy(this);
    setAcceptDrops(true);
    resize(QSize(textLines(this, 92), textLines(this, 52)).boundedTo(screen()->availableSize() * 0.95));
    connectPages();
    connectSearch();
    connectLog();
    refreshTitle();
    machine_.examine();
}

QWidget* MainWindow::makeTorchBanner() {
    auto* banner = new QWidget;
    banner->setObjectName("torch banner");
    QLabel* text = makeLabel({}, "torch advice");
    auto* row = new QHBoxLayout(banner);
    row->addWidget(text, 1);
    row->addWidget(
        makeButton(tr("Set it up…"), "set up torch", [this] { findChild<QAction*>("show machine")->trigger(); }));
    banner->hide();
    const auto refresh = [this, banner, text] {
        if (!machine_.report()) {
            return;
        }
        const SystemReport& report = *machine_.report();
        text->setText(report.torch
                          ? qt(report.verdict())
                          : tr("Training needs LibTorch, which is not on this machine yet. Data, forecasts and "
                               "the doctor work without it."));
        banner->setVisible(!workbench_.server() &&
                           (!report.torch || (!report.gpu.gpus.empty() && report.wantedBuild())));
    };
    connect(&machine_, &Machine::examined, this, refresh);
    connect(&workbench_.serverChoice(), &ServerChoice::chosen, this, refresh);
    return banner;
}

void MainWindow::connectPages() {
    connect(welcome_, &WelcomePage::exampleChosen, &documents_, &Documents::openExample);
    connect(welcome_, &WelcomePage::recentChosen, this, &MainWindow::openRecent);
    connect(&documents_, &Documents::used, &preferences_, &Preferences::addRecent);
    connect(&workbench_, &Workbench::experimentChanged, this, [this] { front_->setCurrentWidget(pages_); });
    connect(&workbench_, &Workbench::experimentChanged, this, &MainWindow::refreshTitle);
    connect(&workbench_, &Workbench::experimentChanged, this, [this] {
        // A complaint about the settings goes when they change. A run's own failure stays, for its advice.
        bar_->showProblem(run_.wasRefused() ? QString() : qt(run_.failure().value_or(Failure()).message));
    });
    connect(&documents_, &Documents::problem, bar_, &RunBar::showProblem);
    connect(&documents_, &Documents::activity, this, [this](const QString& text) {
        setTextOrHide(notes_, text.isEmpty() ? qt(workbench_.experiment().notes) : text);
    });
    connect(&documents_, &Documents::experimentOpened, this, [this] {
        run_.close();
        bar_->showProblem({});
        turnTo(dataPage_);
    });
    connect(&documents_, &Documents::runOpened, this, [this] { turnTo(trainingPage_); });
    connect(&documents_, &Documents::scriptChosen, this, [this](const fs::path& folder) {
        script_.open(folder);
        showScript();
    });
    connect(&script_, &ScriptController::alarmed, this, [this](const QString& message) {
        log_->add(message);
        notifyDesktop(this, qt(script_.folder().filename().string()), message);
    });
    connect(runsPage_, &RunsPage::openWanted, &documents_, &Documents::openRun);
    connect(runsPage_, &RunsPage::duplicateWanted, this, [this](const fs::path& folder) {
        if (documents_.copySettingsOf(folder)) {
            turnTo(modelPage_);
            setTextOrHide(notes_,
                          tr("These are the settings of %1. Edit them, and %2.")
                              .arg(qt(folder.filename().string()),
                                   isCrossValidation(folder)
                                       ? tr("cross-validate them in the Runs page's queue; Start trains one fold")
                                       : tr("press Start")));
        }
    });
    connect(runsPage_, &RunsPage::queueEnded, this, [this](const QString& outcome) {
        log_->add(tr("The queue: %1").arg(outcome));
        notifyDesktop(this, tr("The queue"), outcome);
    });
    connect(doctorPage_, &DoctorPage::timelineWanted, this, [this](const QString& name, const Timeline& timeline) {
        shelf_.add(name, timeline);
        showTimeline();
    });
    connect(modelPage_->findChild<ProbePanel*>(), &ProbePanel::modelWanted, this, [this](const Experiment& experiment) {
        run_.start(experiment, nextNumbered(workbench_.runsFolder(), "probe"));
        turnTo(resultsPage_);
    });
    resultsPage_->onPredictWanted([this] {
        predictPage_->setModel({});
        turnTo(predictPage_);
        predictPage_->chooseFiles();
    });
    connect(&run_, &RunController::ended, this, &MainWindow::afterRun);
    connect(&run_, &RunController::stopDeferred, this, [this] { announce(describeUnsentStop(run_)); });
}

void MainWindow::connectSearch() {
    connect(searchPage_, &SearchPage::resultsWanted, this, [this](const fs::path& run) {
        run_.open(resolvePath(run));
        turnTo(resultsPage_);
    });
    connect(searchPage_, &SearchPage::settingsWanted, runsPage_, &RunsPage::duplicateWanted);
    connect(searchPage_, &SearchPage::modelReplaced, this, [this](const fs::path& former, const fs::path& run) {
        if (run_.folder() == resolvePath(former)) {
            run_.open(resolvePath(run));
        }
    });
}

void MainWindow::connectLog() {
    connect(&documents_, &Documents::problem, log_, &LogPane::add);
    connect(&documents_, &Documents::used, log_,
            [this](const fs::path& path) { log_->add(tr("Using %1").arg(qt(path.string()))); });
    connect(&machine_, &Machine::examined, log_, [this] { log_->add(machine_.outcome()); });
    log_->watch(machine_.task());
    log_->watch(workbench_.dataTask());
    log_->watch(workbench_.modelTask());
}

MainWindow::~MainWindow() {
    delete takeCentralWidget(); // The pages refer to members, which would otherwise go first.
    delete findChild<MachineDialog*>();
    delete log_;
}

void MainWindow::restore() {
    applyTheme(preferences_.theme());
    preferences_.restoreLayout(*this);
    workbench_.serverChoice().choose(preferences_.server());
    isRestored_ = true;
}

void MainWindow::showWelcome() {
    front_->setCurrentWidget(welcome_);
}

void MainWindow::turnTo(QWidget* page) {
    pages_->setCurrentWidget(page);
    front_->setCurrentWidget(pages_);
}

void MainWindow::openRecent(const QString& path) {
    if (QFileInfo(path).isDir()) {
        documents_.openRun(pathOf(path));
    } else {
        documents_.openExperiment(pathOf(path));
    }
}

void MainWindow::announce(const QString& text) {
    setTextOrHide(notes_, text);
    log_->add(text);
    QTimer::singleShot(std::chrono::seconds(10), this, [this, text] {
        if (notes_->text() == text) {
            refreshTitle();
        }
    });
}

void MainWindow::afterRun() {
    const std::optional<Failure> failure = run_.failure();
    if (run_.wasRefused()) {
        const QString reason = qt(failure.value_or(Failure()).message);
        log_->add(reason);
        showSettingIn(reason);
    } else if (const auto& end = run_.history().end; run_.wasLive() && (end || failure)) {
        const QString name = qt(run_.folder().filename().string());
        const QString outcome = qt(failure ? failure->message : describeOutcome(*end));
        log_->add(name + ": " + outcome);
        preferences_.addRecent(run_.folder());
        if (failure || !run_.isStopRequested()) { // A user who stops a run needs no notification.
            notifyDesktop(this, name, outcome);
        }
    }
    // If the save failed, the window stays open to say so.
    if (std::exchange(closeWhenStopped_, false) && !failure) {
        close();
    }
}

void MainWindow::open(const QStringList& paths) {
    if (paths.isEmpty()) {
        return;
    }
    const fs::path first = resolvePath(paths.first().toStdString());
    const MemoryFile memoryFile = kindOfMemoryFile(first);
    const std::string extension = extensionOf(first.native());
    // The Doctor page takes a run, and any file that is not plainly data.
    const bool atDoctor =
        doctorPage_->isVisible() &&
        (QFileInfo(paths.first()).isDir() ? RunFolder(first).exists() : extension != ".csv" && extension != ".tsv");
    if (isExperimentFile(first)) {
        documents_.openExperiment(first);
    } else if (extension == ".py") {
        showScript().setScript(first);
    } else if (predictPage_->isVisible() &&
               (RunFolder(first).exists() || isModelSearch(first) || looksLikeModel(first))) {
        predictPage_->setModel(paths.first());
    } else if (predictPage_->isVisible() && (QFileInfo(paths.first()).isDir() || hasManifestExtension(first.native()) ||
                                             hasMediaExtension(first.string()))) {
        predictPage_->predict(paths);
    } else if (memoryFile == MemoryFile::Log || atDoctor) {
        doctorPage_->open(first);
        turnTo(doctorPage_);
    } else if (memoryFile == MemoryFile::Timeline) {
        shelf_.open(first);
        showTimeline();
    } else if (holdsJob(first)) {
        documents_.openRun(first);
    } else if (isModelSearch(first)) {
        if (documents_.copySettingsOf(first)) {
            searchPage_->open(first);
            turnTo(searchPage_);
        }
    } else if (looksLikeWorkspace(first)) {
        workbench_.setRunsFolder(isCrossValidation(first) ? first.parent_path() : first);
        turnTo(runsPage_);
        runsPage_->choose({first});
    } else if (looksLikeModel(first)) {
        workbench_.set("model.source", first.string());
        turnTo(modelPage_);
    } else if (hasMediaExtension(first.string()) && predictPage_->hasModel() && !run_.isActive()) {
        predictPage_->predict(paths);
        turnTo(predictPage_);
    } else if (hasMediaExtension(first.string()) && !workbench_.experiment().data.sources.empty()) {
        bar_->showProblem(
            tr("Audio files get a prediction once a run has ended. To look at them instead, choose File > "
               "New Experiment first."));
    } else {
        std::vector<std::string> sources;
        for (const QString& path : paths) {
            sources.push_back(resolvePath(path.toStdString()));
        }
        workbench_.setDataSource(sources);
        turnTo(dataPage_);
    }
}

bool MainWindow::focusNextPrevChild(bool next) {
    return moveFocus(this, next);
}

void MainWindow::changeEvent(QEvent* event) {
    QMainWindow::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) {
        QTimer::singleShot(0, this, [this] { renewInks(this); }); // The pages get the palette after the window.
    }
}

void MainWindow::closeEvent(QCloseEvent* event) {
    commitEdit();
    event->setAccepted(mayClose());
    if (event->isAccepted() && isRestored_) {
        preferences_.saveLayout(*this);
    }
}

bool MainWindow::mayClose() {
    if (run_.isStopUnsent() &&
        !userAgrees(this, tr("The run has not stopped yet"), describeUnsentStop(run_), tr("Close"))) {
        return false;
    }
    if (!run_.isOccupied()) {
        return documents_.mayDiscard();
    }
    if (closeWhenStopped_) {
        if (userAgrees(this, tr("The run is still stopping"),
                       tr("End it now? The steps since its last checkpoint are lost."), tr("End it now"))) {
            run_.kill();
        }
        return false;
    }
    if (!userAgrees(this, tr("A run is in progress"),
                    tr("Stop the run and close? It is saved first, and can be resumed later."), tr("Stop and close"))) {
        return false;
    }
    closeWhenStopped_ = run_.isOccupied(); // It may have ended while the question was open.
    run_.stop();
    return !closeWhenStopped_ && documents_.mayDiscard();
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (holdsFiles(*event->mimeData()) || event->mimeData()->hasText()) {
        event->acceptProposedAction();
    }
}

void MainWindow::dropEvent(QDropEvent* event) {
    if (!holdsFiles(*event->mimeData())) {
        doctorPage_->paste(event->mimeData()->text());
        turnTo(doctorPage_);
        return;
    }
    QStringList paths;
    for (const QUrl& url : event->mimeData()->urls()) {
        paths << url.toLocalFile();
    }
    open(paths);
}

void MainWindow::startRun(Launch how) {
    commitEdit();
    const QString obstacle = documents_.isMakingDemo()
                                 ? tr("The demo is still being created. Press Start once it has opened.")
                                 : workbench_.firstRefusal();
    bar_->showProblem(obstacle);
    log_->add(obstacle);
    if (!obstacle.isEmpty()) {
        showSettingIn(obstacle);
        return;
    }
    const Experiment& experiment = workbench_.experiment();
    if (how == Launch::Resume) {
        run_.resume(experiment);
    } else if (experiment.data.sources.empty() || experiment.model.source.empty()) {
        const bool lacksData = experiment.data.sources.empty();
        bar_->showProblem(lacksData ? tr("Open a dataset first.") : tr("Choose a model first."));
        turnTo(lacksData ? static_cast<QWidget*>(dataPage_) : modelPage_);
        return;
    } else if (const fs::path folder = nextNumbered(workbench_.runsFolder(), workbench_.runStem());
               const auto& server = workbench_.server()) {
        run_.startOn(*server, experiment, folder);
        preferences_.addRecent(folder); // The window may be gone when it ends.
    } else {
        run_.start(experiment, folder, how == Launch::Detached);
    }
    turnTo(trainingPage_);
}

void MainWindow::showSettingIn(const QString& message) {
    static const QRegularExpression keyName(R"(\b(data|model|task|train|device|memory)\.[a-z_]+)");
    for (const QRegularExpressionMatch& match : keyName.globalMatch(message)) {
        if (auto* editor = pages_->findChild<QWidget*>(match.captured())) {
            front_->setCurrentWidget(pages_);
            reveal(editor);
            editor->setFocus();
            return;
        }
    }
}

void MainWindow::showTimeline() {
    turnTo(memoryPage_);
    memoryPage_->showTimeline();
}

ScriptView& MainWindow::showScript() {
    turnTo(memoryPage_);
    return memoryPage_->showScript();
}

void MainWindow::refreshTitle() {
    const fs::path& file = workbench_.file();
    setWindowTitle((file.empty() ? tr("Untitled") : qt(file.filename().string())) + "[*] – Headroom");
    setWindowModified(workbench_.isModified());
    setTextOrHide(notes_, qt(workbench_.experiment().notes));
}

} // namespace headroom
