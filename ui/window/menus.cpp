// The main window's menus.

#include "analysis/workspace.h"
#include "experiment/experiment_file.h"
#include "setup/examples.h"
#include "ui/common/widgets.h"
#include "ui/data/data_page.h"
#include "ui/doctor/doctor_page.h"
#include "ui/search/search_page.h"
#include "ui/server/server_dialog.h"
#include "ui/window/log_pane.h"
#include "ui/window/machine_dialog.h"
#include "ui/window/main_window.h"
#include "ui/window/manual_view.h"
#include "ui/window/sbatch_dialog.h"

#include <QActionGroup>
#include <QApplication>
#include <QClipboard>
#include <QMenuBar>
#include <QMessageBox>
#include <QTabWidget>
#include <QWhatsThis>

namespace headroom {
namespace {

/// Before it acts, the field that is being edited takes its value.
QAction* addCommand(QMenu* menu, const QString& text, const QString& name, const QKeySequence& keys,
                    const std::function<void()>& act) {
    QAction* action = menu->addAction(text, keys, menu, [act] {
        commitEdit();
        act();
    });
    action->setObjectName(name);
    return action;
}

QAction* withTip(QAction* action, const QString& tip) {
    action->setStatusTip(tip);
    return action;
}

} // namespace

QList<QAction*> MainWindow::addFileMenu() {
    QMenu* menu = menuBar()->addMenu(tr("&File"));
    addCommand(menu, tr("&New Experiment"), "new", QKeySequence::New, [this] { documents_.newExperiment(); });
    QMenu* examples = menu->addMenu(tr("New from an E&xample"));
    for (const Example& example : listExamples()) {
        const QString name = qt(example.name);
        addCommand(examples, name, "example " + name, {}, [this, name] { documents_.openExample(name); });
    }
    QAction* experiment = addCommand(menu, tr("&Open Experiment…"), "open", QKeySequence::Open,
                                     [this] { documents_.chooseExperiment(); });
    addCommand(menu, tr("Open &Run…"), "open run", {Qt::CTRL | Qt::SHIFT | Qt::Key_O},
               [this] { documents_.chooseRun(); });
    addRecentMenu(menu);
    QAction* demo = addCommand(menu, tr("Open &Demo"), "demo", {}, [this] { documents_.openDemo(); });
    menu->addSeparator();
    QAction* table = addCommand(menu, tr("Open a &Table of Clips…"), "table", {Qt::CTRL | Qt::Key_T},
                                [this] { dataPage_->chooseTable(); });
    QAction* folder = addCommand(menu, tr("Open a &Folder of Clips…"), "folder", {Qt::CTRL | Qt::SHIFT | Qt::Key_T},
                                 [this] { dataPage_->chooseFolder(); });
    QAction* doctor = addCommand(menu, tr("Diagnose a &Memory Error"), "doctor", {}, [this] { turnTo(doctorPage_); });
    QAction* watch = addCommand(menu, tr("&Watch a PyTorch Script"), "watch", {}, [this] { showScript(); });
    addCommand(menu, tr("Re&load Data and Model"), "reload", QKeySequence::Refresh, [this] { workbench_.reload(); });
    menu->addSeparator();
    addCommand(menu, tr("&Save Experiment"), "save", QKeySequence::Save, [this] { documents_.save(); });
    addCommand(menu, tr("Save Experiment &As…"), "save as", {Qt::CTRL | Qt::SHIFT | Qt::Key_S},
               [this] { documents_.saveAs(); });
    addCommand(menu, tr("&Export for Slurm…"), "sbatch", {}, [this] { (new SbatchDialog(workbench_, this))->open(); });
    menu->addSeparator();
    addCommand(menu, tr("&Quit"), "quit", {Qt::CTRL | Qt::Key_Q}, [this] { close(); });
    return {withTip(folder, tr("Audio files, with a subfolder for each label. Headroom can then find the best model.")),
            withTip(table, tr("A CSV, TSV or JSON Lines file with a column of paths, or a Kaldi or fairseq list.")),
            withTip(demo, tr("A small model on synthetic speech. It trains in under a minute, with no download.")),
            withTip(experiment, tr("Settings that you saved.")),
            withTip(watch, tr("Your own script, unchanged: its memory by module and line, as it runs.")),
            withTip(doctor, tr("Paste \"CUDA out of memory\" from any PyTorch job, and learn its cause."))};
}

void MainWindow::addRecentMenu(QMenu* file) {
    QMenu* menu = file->addMenu(tr("Open Re&cent"));
    menu->setObjectName("recent menu");
    connect(menu, &QMenu::aboutToShow, this, [this, menu] {
        menu->clear();
        const QStringList paths = preferences_.recent();
        for (const QString& path : paths) {
            addCommand(menu, QString(path).replace('&', "&&"), {}, {}, [this, path] { openRecent(path); });
        }
        menu->addSeparator();
        addCommand(menu, tr("&Clear This List"), "clear recent", {}, [this] {
            preferences_.clearRecent();
        })->setEnabled(!paths.isEmpty());
    });
}

void MainWindow::addEditMenu() {
    QMenu* menu = menuBar()->addMenu(tr("&Edit"));
    QUndoStack& edits = workbench_.edits();
    QAction* undo = edits.createUndoAction(this, tr("&Undo"));
    undo->setObjectName("undo");
    undo->setShortcuts(QKeySequence::Undo);
    QAction* redo = edits.createRedoAction(this, tr("&Redo"));
    redo->setObjectName("redo");
    redo->setShortcuts({Qt::CTRL | Qt::SHIFT | Qt::Key_Z, Qt::CTRL | Qt::Key_Y});
    menu->addActions({undo, redo});
    menu->addSeparator();
    addCommand(menu, tr("Copy as Command &Line"), "copy command", {Qt::CTRL | Qt::SHIFT | Qt::Key_C}, [this] {
        const QString command = qt(trainingCommand(workbench_.experiment(), workbench_.file(), workbench_.saved(),
                                                   nextNumbered(workbench_.runsFolder(), workbench_.runStem())) +
                                   commandOptionsOf(workbench_.server().value_or(Server())));
        QApplication::clipboard()->setText(command);
        announce(tr("Copied: %1").arg(command));
    });
}

QList<QAction*> MainWindow::addRunMenu() {
    QMenu* menu = menuBar()->addMenu(tr("&Run"));
    QAction* resume = menu->addAction(tr("Resume this run"), this, [this] { startRun(Launch::Resume); });
    QAction* start = menu->addAction(tr("Start"), Qt::CTRL | Qt::Key_R, this, [this] { startRun(Launch::Here); });
    QAction* detach = menu->addAction(tr("Start in background"), Qt::CTRL | Qt::SHIFT | Qt::Key_R, this,
                                      [this] { startRun(Launch::Detached); });
    detach->setObjectName("detach");
    QAction* pause =
        menu->addAction({}, Qt::CTRL | Qt::Key_P, this, [this] { run_.setPaused(!run_.isPauseRequested()); });
    QAction* stop = menu->addAction(tr("Stop and save"), Qt::CTRL | Qt::Key_Period, this, [this] { run_.stop(); });
    menu->addSeparator();
    QAction* search = addCommand(menu, tr("Find the best model…"), "find best", {Qt::CTRL | Qt::Key_B},
                                 [this] { turnTo(searchPage_); });
    addCommand(menu, tr("Choose a Server…"), "choose server", {}, [this] {
        auto* dialog = new ServerDialog(workbench_.serverChoice(), this);
        connect(dialog, &QDialog::accepted, this, [this] { preferences_.setServer(workbench_.server()); });
        dialog->open();
    });
    resume->setObjectName("resume");
    start->setObjectName("start");
    pause->setObjectName("pause");
    stop->setObjectName("stop");
    const auto refresh = [this, search, resume, start, detach, pause, stop] {
        const bool running = run_.isActive() && !run_.isStopRequested();
        search->setVisible(!run_.isActive());
        resume->setVisible(run_.canResume());
        resume->setText(run_.isBehind() ? tr("Catch up") : tr("Resume this run"));
        start->setText(workbench_.server() ? tr("Start on %1").arg(workbench_.serverChoice().host()) : tr("Start"));
        detach->setVisible(!workbench_.server());
        start->setEnabled(!run_.isOccupied());
        detach->setEnabled(!run_.isOccupied());
        pause->setEnabled(running && run_.canPause());
        pause->setText(running && run_.isPauseRequested() ? tr("Resume") : tr("Pause"));
        stop->setEnabled(running);
    };
    connect(&run_, &RunController::updated, this, refresh);
    connect(&workbench_.serverChoice(), &ServerChoice::chosen, this, refresh);
    refresh();
    return {search, resume, start, pause, stop};
}

void MainWindow::addViewMenu() {
    QMenu* menu = menuBar()->addMenu(tr("&View"));
    addCommand(menu, tr("Welcome"), "show welcome", {Qt::CTRL | Qt::Key_0}, [this] { showWelcome(); });
    for (int page = 0; page < pages_->count(); ++page) {
        addCommand(menu, pages_->tabText(page), {}, QKeySequence(QString("Ctrl+%1").arg(page + 1)),
                   [this, page] { turnTo(pages_->widget(page)); });
    }
    menu->addSeparator();
    QAction* log = log_->toggleViewAction();
    log->setObjectName("show log");
    log->setShortcut(Qt::CTRL | Qt::Key_L);
    menu->addAction(log);
    menu->addSeparator();
    auto* themes = new QActionGroup(menu);
    for (const auto& [theme, text, name] : {std::tuple(Theme::System, tr("&System Theme"), "system theme"),
                                            std::tuple(Theme::Light, tr("L&ight Theme"), "light theme"),
                                            std::tuple(Theme::Dark, tr("Dar&k Theme"), "dark theme")}) {
        QAction* action = addCommand(menu, text, name, {}, [this, chosen = theme] {
            preferences_.setTheme(chosen);
            applyTheme(chosen);
        });
        action->setCheckable(true);
        action->setChecked(theme == preferences_.theme());
        themes->addAction(action);
    }
}

QList<QAction*> MainWindow::addHelpMenu() {
    QMenu* menu = menuBar()->addMenu(tr("&Help"));
    auto* manual = new ManualView(this);
    addCommand(menu, tr("&Manual"), "show manual", QKeySequence::HelpContents,
               [manual] { manual->showPage("README.md"); });
    QAction* cases =
        addCommand(menu, tr("&Five Worked Cases"), "show cases", {}, [manual] { manual->showPage("docs/cases.md"); });
    menu->addAction(QWhatsThis::createAction(this));
    menu->addSeparator();
    auto* dialog = new MachineDialog(machine_, workbench_, run_, this);
    QAction* machine = addCommand(menu, tr("&This Machine…"), "show machine", {}, [dialog] { dialog->show(); });
    addCommand(menu, tr("&About Headroom"), "about", {}, [this] {
        QMessageBox::about(this, tr("About Headroom"),
                           tr("Headroom %1 fine-tunes speech encoders.\nPoint at any setting for help with it.\n\n"
                              "It is free software under the GNU General Public License, version 3.")
                               .arg(HEADROOM_VERSION));
    });
    return {withTip(cases, tr("From a job that runs out of GPU memory to one that trains, step by step.")),
            withTip(machine, tr("Which device is used for training and why, and what the caches hold."))};
}

} // namespace headroom
