#include "ui/workspace/runs_page.h"

#include "analysis/run_report.h"
#include "analysis/run_tables.h"
#include "analysis/workspace.h"
#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "jobs/run_trash.h"
#include "remote/server_run.h"
#include "runs/folder_claim.h"
#include "runs/output.h"
#include "ui/results/scores_view.h"
#include "ui/state/workbench.h"
#include "ui/workspace/comparison_view.h"
#include "ui/workspace/queue_view.h"
#include "ui/workspace/run_list.h"
#include "ui/workspace/run_plots.h"

#include <QBoxLayout>
#include <QFileDialog>
#include <QInputDialog>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QSplitter>
#include <QTabWidget>

#include <utility>

namespace headroom {

RunsPage::RunsPage(Workbench& workbench, const RunController& run)
    : workbench_(workbench), list_(new RunList), place_(makeLabel({}, "workspace")),
      status_(makeLabel({}, "runs status")), problem_(makeProblemLabel("runs problem")),
      open_(makeButton({}, "open run", [this] { open(); })),
      duplicate_(makeButton(tr("Duplicate"), "duplicate run",
                            [this] { emit duplicateWanted(fs::path(chosen_.front().folder)); })),
      notes_(makeButton(tr("Notes…"), "run notes", [this] { askForNotes(); })),
      stop_(makeButton(tr("Stop"), "stop run", [this] { stopChosen(); })),
      report_(makeButton(tr("Report…"), "report", [this] { askForReport(); })),
      trash_(makeButton(tr("Move to trash"), "trash run", [this] { trashChosen(); })), tabs_(new QTabWidget),
      plots_(new RunPlots), comparison_(new ComparisonView), scores_(new ScoresView(workbench, "run ")),
      queue_(new QueueView(workbench, run)) {
    tabs_->setObjectName("run tabs");
    tabs_->addTab(plots_, tr("Curves"));
    tabs_->addTab(comparison_, tr("Compare"));
    tabs_->addTab(scores_, tr("Scores"));
    tabs_->addTab(queue_, tr("Sweep and cross-validate"));
    scores_->setContentsMargins(textLines(this, 0.5), textLines(this, 0.4), textLines(this, 0.5), textLines(this, 0.4));
    auto* halves = new QSplitter(Qt::Vertical);
    halves->setObjectName("runs halves");
    halves->addWidget(list_);
    halves->addWidget(tabs_);
    halves->setChildrenCollapsible(false);
    halves->setSizes({4000, 6000});
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(makeTools());
    layout->addWidget(halves, 1);
    layout->addWidget(status_);
    layout->addWidget(problem_);

    connect(list_, &RunList::changed, this, &RunsPage::refresh);
    connect(list_, &RunList::activated, open_, &QPushButton::click);
    connect(tabs_, &QTabWidget::currentChanged, this, &RunsPage::refreshTab);
    connect(plots_, &RunPlots::picked, this, [this](const fs::path& folder) { choose({folder}); });
    connect(queue_, &QueueView::edited, this, &RunsPage::poll);
    connect(queue_, &QueueView::ended, this, &RunsPage::queueEnded);
    connect(&acting_, &BackgroundTask::progressed, this, &RunsPage::refresh);
    connect(&acting_, &BackgroundTask::changed, this, [this] {
        refresh();
        poll();
    });
    connect(&workbench, &Workbench::experimentChanged, this, [this] {
        if (workbench_.runsFolder() != workspace_ && isVisible()) {
            poll();
        }
    });
    connect(&timer_, &QTimer::timeout, this, [this] {
        if (isVisible() && !listing_.isBusy()) {
            poll();
        }
    });
    timer_.start(2000);
    refresh();
}

QLayout* RunsPage::makeTools() {
    auto* search = new QLineEdit;
    search->setObjectName("run search");
    search->setAccessibleName(tr("Search the runs"));
    search->setPlaceholderText(tr("Search"));
    search->setClearButtonEnabled(true);
    search->setMaximumWidth(textLines(this, 10));
    connect(search, &QLineEdit::textChanged, list_, &RunList::setSearch);
    duplicate_->setToolTip(tr("Copies its settings into a new experiment."));
    report_->setToolTip(tr("An HTML report or a table of the selected runs, or of all if none is selected."));
    auto* tools = new QHBoxLayout;
    tools->addWidget(makeButton(tr("Folder…"), "choose workspace", [this] {
        const QString chosen = QFileDialog::getExistingDirectory(this, tr("Folder of runs"), qt(workspace_.string()));
        if (!chosen.isEmpty()) {
            workbench_.setRunsFolder(pathOf(chosen));
        }
    }));
    tools->addWidget(place_, 1);
    tools->addWidget(search);
    for (QPushButton* button : {open_, duplicate_, notes_, stop_, report_, trash_}) {
        tools->addWidget(button);
    }
    return tools;
}

void RunsPage::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    poll();
}

void RunsPage::choose(std::vector<fs::path> folders) {
    list_->choose(std::move(folders));
}

void RunsPage::poll() {
    if (std::exchange(workspace_, workbench_.runsFolder()) != workspace_) {
        list_->setRuns({});
    }
    queue_->poll();
    listing_.start({}, [this, workspace = workspace_, former = workbench_.formerRunsFolders(),
                        known = list_->runs()](const Monitor& monitor) {
        auto runs = std::make_shared<std::vector<RunEntry>>(listRuns(workspace, known, monitor));
        for (const fs::path& folder : former) {
            for (RunEntry& run : listRuns(folder, known, monitor)) {
                if (std::ranges::count(*runs, run.folder, &RunEntry::folder) == 0) {
                    runs->push_back(std::move(run));
                }
            }
        }
        return [this, runs] { list_->setRuns(std::move(*runs)); };
    });
}

void RunsPage::open() {
    const RunEntry run = chosen_.front();
    if (!run.isCrossValidation) {
        emit openWanted(run.folder);
    } else if (run.state == RunState::Finished || run.isAlive()) {
        tabs_->setCurrentWidget(scores_);
    } else {
        tabs_->setCurrentWidget(queue_);
        queue_->goOnWith(run.folder);
    }
}

void RunsPage::askForNotes() {
    bool accepted = false;
    const QString notes = QInputDialog::getMultiLineText(this, tr("Notes"), tr("Notes on this run:"),
                                                         qt(chosen_.front().notes), &accepted);
    if (accepted) {
        setNotes(notes);
    }
}

void RunsPage::setNotes(const QString& notes) {
    if (!chosen_.empty()) {
        act([folder = chosen_.front().folder, notes](const Monitor&) {
            setRunNotes(folder, notes.toStdString());
            return QString();
        });
    }
}

void RunsPage::askForReport() {
    QFileDialog dialog(this, tr("Write a report"), qt(workspace_.string()));
    dialog.setNameFilters({tr("A page with charts (*.html)"), tr("A table (*.csv)"), tr("A LaTeX table (*.tex)")});
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix("html");
    dialog.selectFile("report");
    connect(&dialog, &QFileDialog::filterSelected, &dialog,
            [&dialog](const QString& filter) { dialog.setDefaultSuffix(filter.section('.', -1).chopped(1)); });
    if (dialog.exec() == QDialog::Accepted) {
        writeReport(dialog.selectedFiles().first());
    }
}

void RunsPage::writeReport(const QString& file) {
    act([runs = chosen_.empty() ? list_->shown() : chosen_, file](const Monitor& monitor) {
        Output(pathOf(file), OutputKind::Report, Output::confirmed).write([&](const fs::path& path) {
            writeRunReport(runs, path, monitor);
        });
        return tr("Wrote %1, on %2.").arg(file, qt(counted(runs.size(), "run")));
    });
}

void RunsPage::stopChosen() {
    act([runs = chosen_](const Monitor& monitor) {
        const auto asked =
            std::ranges::count_if(runs, [&](const RunEntry& run) { return requestStopAnywhere(run.folder, monitor); });
        return tr("Asked %1 to save and stop.").arg(qt(counted(static_cast<std::size_t>(asked), "run")));
    });
}

void RunsPage::trashChosen() {
    std::vector<RunEntry> runs = chosen_;
    std::ranges::sort(runs, {}, &RunEntry::folder); // A cross-validation takes its folds along.
    act([runs](const Monitor&) {
        fs::path place;
        for (const RunEntry& run : runs) {
            place = fs::exists(run.folder) ? trashRun(run.folder) : place;
        }
        return tr("Moved %1 to the trash, %2.").arg(qt(counted(runs.size(), "run")), qt(place.parent_path().string()));
    });
}

void RunsPage::act(const std::function<QString(const Monitor&)>& action) {
    outcome_.clear();
    acting_.start(tr("Working…"), [this, action](const Monitor& monitor) {
        return [this, outcome = action(monitor)] { outcome_ = outcome; };
    });
}

void RunsPage::refresh() {
    const std::vector<RunEntry> before = std::exchange(chosen_, list_->chosen());
    if (!chosen_.empty() && !std::ranges::equal(before, chosen_, {}, &RunEntry::folder, &RunEntry::folder)) {
        outcome_.clear();
    }
    const std::vector<RunEntry>& runs = list_->runs();
    std::vector<std::string> places{workspace_};
    std::ranges::copy_if(workbench_.formerRunsFolders(), std::back_inserter(places), [&](const fs::path& folder) {
        return std::ranges::any_of(
            runs, [&](const RunEntry& run) { return run.folder.native().starts_with(folder.native()); });
    });
    place_->setText(runs.empty()
                        ? tr("No runs in %1").arg(qt(workspace_.string()))
                        : tr("%1 in %2. Scores are %3.")
                              .arg(qt(counted(runs.size(), "run")), qt(listed(places)), qt(describeMetrics(runs))));
    const bool idle = !acting_.isBusy();
    const bool anyAlive = std::ranges::any_of(chosen_, &RunEntry::isAlive);
    const RunEntry* one =
        chosen_.size() == 1 && chosen_.front().state != RunState::Unreadable ? &chosen_.front() : nullptr;
    const bool goesOn = one != nullptr && one->isCrossValidation && !anyAlive && one->state != RunState::Finished;
    open_->setText(goesOn ? tr("Resume")
                          : (one != nullptr && anyAlive && !one->isCrossValidation ? tr("Watch") : tr("Open")));
    open_->setEnabled(one != nullptr);
    duplicate_->setEnabled(one != nullptr && !one->isScript);
    notes_->setEnabled(idle && one != nullptr && !anyAlive);
    stop_->setEnabled(idle && anyAlive);
    report_->setEnabled(idle && !runs.empty());
    trash_->setEnabled(idle && !chosen_.empty() && !anyAlive);
    const QString news = acting_.activity() + outcome_;
    setTextOrHide(status_, news.isEmpty() && chosen_.size() == 1 ? qt(chosen_.front().detail).left(400) : news);
    setTextOrHide(problem_, acting_.problem());
    plots_->setDots(list_->shown(), chosen_);
    refreshTab();
}

void RunsPage::refreshTab() {
    const QWidget* tab = tabs_->currentWidget();
    std::string shown = "runs";
    for (const RunEntry& run : chosen_) {
        shown += fmt::format(" {} {} {} {} {}", run.folder, run.created, stateName(run.state), run.validation,
                             tab == plots_ ? run.steps : 0);
    }
    if (std::exchange(drawn_[tab], shown) == shown) {
        return;
    }
    if (tab == plots_) {
        plots_->setCurves(chosen_);
    } else if (tab == comparison_) {
        comparison_->setRuns(chosen_);
    } else if (tab == scores_) {
        chosen_.size() == 1 ? scores_->showScoresOf(chosen_.front().folder)
                            : scores_->showNothing(tr("Choose one run or cross-validation."));
    }
}

} // namespace headroom
