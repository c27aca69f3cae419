#include "ui/window/main_window.h"

#include "audio/file_kinds.h"
#include "base/system.h"
#include "experiment/experiment_file.h"
#include "run/run_folder.h"
#include "study/cross_validation.h"
#include "study/workspace.h"
#include "ui/common/widgets.h"
#include "ui/data/data_page.h"
#include "ui/doctor/doctor_page.h"
#include "ui/memory/memory_page.h"
#include "ui/model/model_page.h"
#include "ui/results/results_page.h"
#include "ui/training/training_page.h"
#include "ui/window/run_bar.h"
#include "ui/window/sbatch_dialog.h"
#include "ui/workspace/runs_page.h"

#include <QApplication>
#include <QBoxLayout>
#include <QDropEvent>
#include <QFileInfo>
#include <QLabel>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QPushButton>
#include <QRegularExpression>
#include <QScreen>
#include <QTabWidget>

namespace headroom {
namespace {

/// A field takes its value when it loses the focus, which a shortcut does not cause.
void commitEdit() {
    if (QWidget* editor = QApplication::focusWidget()) {
        editor->clearFocus();
    }
}

bool holdsFiles(const QMimeData& data) {
    return !data.urls().isEmpty() && data.urls().first().isLocalFile();
}

} // namespace

MainWindow::MainWindow()
    : forecaster_(workbench_, run_), shelf_(run_), documents_(workbench_, run_, this), pages_(new QTabWidget),
      dataPage_(new DataPage(workbench_)), modelPage_(new ModelPage(workbench_, forecaster_, run_)),
      memoryPage_(new MemoryPage(workbench_, forecaster_, run_, shelf_)),
      trainingPage_(new TrainingPage(workbench_, run_, shelf_)), resultsPage_(new ResultsPage(workbench_, run_)),
      runsPage_(new RunsPage(workbench_, run_)), doctorPage_(new DoctorPage), notes_(makeLabel({}, "notes")) {
    pages_->setObjectName("pages");
    pages_->addTab(dataPage_, tr("Data"));
    pages_->addTab(modelPage_, tr("Model"));
    pages_->addTab(memoryPage_, tr("Memory"));
    pages_->addTab(trainingPage_, tr("Training"));
    pages_->addTab(resultsPage_, tr("Results"));
    pages_->addTab(runsPage_, tr("Runs"));
    pages_->addTab(doctorPage_, tr("Doctor"));
    addFileMenu();
    bar_ = new RunBar(run_, forecaster_, addRunMenu(), [this] {
        pages_->setCurrentWidget(memoryPage_);
        memoryPage_->showLatestReport();
    });
    addViewAndHelpMenus();

    notes_->setContentsMargins(textLines(this, 0.6), textLines(this, 0.3), textLines(this, 0.6), 0);
    setCentralWidget(new QWidget);
    auto* layout = new QVBoxLayout(centralWidget());
    layout->setContentsMargins({});
    layout->addWidget(notes_);
    layout->addWidget(pages_, 1);
    layout->addWidget(bar_);
    setAcceptDrops(true);
    resize(QSize(textLines(this, 92), textLines(this, 52)).boundedTo(screen()->availableSize() * 0.95));

    connect(&workbench_, &Workbench::experimentChanged, this, &MainWindow::refreshTitle);
    connect(&workbench_, &Workbench::experimentChanged, this, [this] {
        // A complaint about the settings goes when they change. A run's own failure stays, for its advice.
        bar_->showProblem(run_.wasRefused() ? QString() : qt(run_.failure().value_or(Failure()).message));
    });
    connect(&documents_, &Documents::problem, bar_, &RunBar::showProblem);
    connect(&documents_, &Documents::activity, this, [this](const QString& text) {
        setTextOrHide(notes_, text.isEmpty() ? qt(workbench_.experiment().notes) : text);
    });
    connect(&documents_, &Documents::experimentOpened, this, [this] { pages_->setCurrentWidget(dataPage_); });
    connect(&documents_, &Documents::runOpened, this, [this] { pages_->setCurrentWidget(trainingPage_); });
    connect(runsPage_, &RunsPage::openWanted, &documents_, &Documents::openRun);
    connect(runsPage_, &RunsPage::duplicateWanted, this, [this](const fs::path& folder) {
        if (documents_.copySettingsOf(folder)) {
            pages_->setCurrentWidget(modelPage_);
            setTextOrHide(notes_,
                          tr("These are the settings of %1. Change what you like, and %2.")
                              .arg(qt(folder.filename().string()),
                                   isCrossValidation(folder)
                                       ? tr("cross-validate them in the Runs page's queue; Start trains one fold")
                                       : tr("press Start")));
        }
    });
    connect(doctorPage_, &DoctorPage::timelineWanted, this, [this](const QString& name, const Timeline& timeline) {
        shelf_.add(name, timeline);
        showTimeline();
    });
    connect(&run_, &RunController::ended, this, [this] {
        if (run_.wasRefused()) {
            showSettingIn(qt(run_.failure().value_or(Failure()).message));
        }
        // If the save failed, the window stays open to say so.
        if (std::exchange(closeWhenStopped_, false) && !run_.failure()) {
            close();
        }
    });
    refreshTitle();
}

MainWindow::~MainWindow() {
    delete takeCentralWidget(); // The pages refer to members, which would otherwise go first.
}

void MainWindow::open(const QStringList& paths) {
    if (paths.isEmpty()) {
        return;
    }
    const fs::path first = resolvePath(paths.first().toStdString());
    const MemoryFile memoryFile = kindOfMemoryFile(first);
    const bool atDoctor = pages_->currentWidget() == doctorPage_;
    if (isExperimentFile(first)) {
        documents_.openExperiment(first);
    } else if (memoryFile == MemoryFile::Log || atDoctor) {
        doctorPage_->open(first);
        pages_->setCurrentWidget(doctorPage_);
    } else if (memoryFile == MemoryFile::Timeline) {
        shelf_.open(first);
        showTimeline();
    } else if (RunFolder(first).exists()) {
        documents_.openRun(first);
    } else if (looksLikeWorkspace(first)) {
        workbench_.setRunsFolder(isCrossValidation(first) ? first.parent_path() : first);
        pages_->setCurrentWidget(runsPage_);
        runsPage_->choose({first});
    } else if (looksLikeModel(first)) {
        workbench_.set("model.source", first.string());
        pages_->setCurrentWidget(modelPage_);
    } else if (hasMediaExtension(first.string()) && resultsPage_->canPredict()) {
        resultsPage_->predict(paths);
        pages_->setCurrentWidget(resultsPage_);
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
        pages_->setCurrentWidget(dataPage_);
    }
}

void MainWindow::closeEvent(QCloseEvent* event) {
    commitEdit();
    if (!run_.isOccupied()) {
        event->setAccepted(documents_.mayDiscard());
        return;
    }
    event->ignore();
    if (closeWhenStopped_) {
        return;
    }
    QMessageBox question(QMessageBox::Question, tr("A run is in progress"),
                         tr("Stop the run and close? It is saved first, and can be resumed later."),
                         QMessageBox::Cancel, this);
    QPushButton* stop = question.addButton(tr("Stop and close"), QMessageBox::AcceptRole);
    question.exec();
    if (question.clickedButton() != stop) {
        return;
    }
    closeWhenStopped_ = run_.isOccupied();
    run_.stop();
    if (!closeWhenStopped_) { // The run ended while the question was open.
        event->setAccepted(documents_.mayDiscard());
    }
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (holdsFiles(*event->mimeData()) || event->mimeData()->hasText()) {
        event->acceptProposedAction();
    }
}

void MainWindow::dropEvent(QDropEvent* event) {
    if (!holdsFiles(*event->mimeData())) {
        doctorPage_->paste(event->mimeData()->text());
        pages_->setCurrentWidget(doctorPage_);
        return;
    }
    QStringList paths;
    for (const QUrl& url : event->mimeData()->urls()) {
        paths << url.toLocalFile();
    }
    open(paths);
}

void MainWindow::addFileMenu() {
    QMenu* menu = menuBar()->addMenu(tr("&File"));
    const auto add = [&](const QString& text, const QKeySequence& keys, const std::function<void()>& action) {
        menu->addAction(text, keys, this, [action] {
            commitEdit();
            action();
        });
    };
    add(tr("&New Experiment"), QKeySequence::New, [this] { documents_.newExperiment(); });
    add(tr("&Open Experiment…"), QKeySequence::Open, [this] { documents_.chooseExperiment(); });
    add(tr("Open &Run…"), {}, [this] { documents_.chooseRun(); });
    add(tr("Open &Demo"), {}, [this] { documents_.openDemo(); });
    menu->addSeparator();
    add(tr("Open a &Table of Clips…"), {}, [this] { dataPage_->chooseTable(); });
    add(tr("Open a &Folder of Clips…"), {}, [this] { dataPage_->chooseFolder(); });
    add(tr("Re&load Data and Model"), QKeySequence::Refresh, [this] { workbench_.reload(); });
    menu->addSeparator();
    add(tr("&Save Experiment"), QKeySequence::Save, [this] { documents_.save(); });
    add(tr("Save Experiment &As…"), {Qt::CTRL | Qt::SHIFT | Qt::Key_S}, [this] { documents_.saveAs(); });
    add(tr("&Export for Slurm…"), {}, [this] { (new SbatchDialog(workbench_, this))->open(); });
    menu->addSeparator();
    add(tr("&Quit"), {Qt::CTRL | Qt::Key_Q}, [this] { close(); });
}

QList<QAction*> MainWindow::addRunMenu() {
    QMenu* menu = menuBar()->addMenu(tr("&Run"));
    QAction* resume = menu->addAction(tr("Resume this run"), this, [this] { startRun(Launch::Resume); });
    QAction* start = menu->addAction(tr("Start"), Qt::CTRL | Qt::Key_R, this, [this] { startRun(Launch::Here); });
    QAction* detach = menu->addAction(tr("Start detached"), Qt::CTRL | Qt::SHIFT | Qt::Key_R, this,
                                      [this] { startRun(Launch::Detached); });
    detach->setObjectName("detach");
    QAction* pause =
        menu->addAction({}, Qt::CTRL | Qt::Key_P, this, [this] { run_.setPaused(!run_.isPauseRequested()); });
    QAction* stop = menu->addAction(tr("Stop and save"), Qt::CTRL | Qt::Key_Period, this, [this] { run_.stop(); });
    resume->setObjectName("resume");
    start->setObjectName("start");
    pause->setObjectName("pause");
    stop->setObjectName("stop");
    const auto refresh = [this, resume, start, detach, pause, stop] {
        const bool running = run_.isActive() && !run_.isStopRequested();
        resume->setVisible(run_.canResume());
        start->setEnabled(!run_.isOccupied());
        detach->setEnabled(!run_.isOccupied());
        pause->setEnabled(running && !run_.isFollowing());
        pause->setText(running && run_.isPauseRequested() ? tr("Resume") : tr("Pause"));
        stop->setEnabled(running);
    };
    connect(&run_, &RunController::updated, this, refresh);
    refresh();
    return {resume, start, pause, stop};
}

void MainWindow::addViewAndHelpMenus() {
    QMenu* view = menuBar()->addMenu(tr("&View"));
    for (int page = 0; page < pages_->count(); ++page) {
        view->addAction(pages_->tabText(page), QKeySequence(QString("Ctrl+%1").arg(page + 1)), this,
                        [this, page] { pages_->setCurrentIndex(page); });
    }
    menuBar()->addMenu(tr("&Help"))->addAction(tr("&About Headroom"), this, [this] {
        QMessageBox::about(
            this, tr("About Headroom"),
            tr("Headroom %1 fine-tunes wav2vec2 speech models.\nPoint at any setting for help with it.\n\n"
               "It is free software under the GNU General Public License, version 3.")
                .arg(HEADROOM_VERSION));
    });
}

void MainWindow::startRun(Launch how) {
    commitEdit();
    const QString obstacle = workbench_.firstRefusal();
    bar_->showProblem(obstacle);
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
        pages_->setCurrentWidget(lacksData ? static_cast<QWidget*>(dataPage_) : modelPage_);
        return;
    } else {
        run_.start(experiment, nextNumbered(workbench_.runsFolder(), workbench_.runStem()), how == Launch::Detached);
    }
    pages_->setCurrentWidget(trainingPage_);
}

void MainWindow::showSettingIn(const QString& message) {
    static const QRegularExpression keyName(R"(\b(data|model|task|train|device|memory)\.[a-z_]+)");
    for (const QRegularExpressionMatch& match : keyName.globalMatch(message)) {
        if (auto* editor = pages_->findChild<QWidget*>(match.captured())) {
            reveal(editor);
            editor->setFocus();
            return;
        }
    }
}

void MainWindow::showTimeline() {
    pages_->setCurrentWidget(memoryPage_);
    memoryPage_->showTimeline();
}

void MainWindow::refreshTitle() {
    const fs::path& file = workbench_.file();
    setWindowTitle((file.empty() ? tr("Untitled") : qt(file.filename().string())) + "[*] – Headroom");
    setWindowModified(workbench_.isModified());
    setTextOrHide(notes_, qt(workbench_.experiment().notes));
}

} // namespace headroom
