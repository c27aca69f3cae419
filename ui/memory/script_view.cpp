#include "ui/memory/script_view.h"

#include "base/system.h"
#include "memory/doctor/diagnosis_wording.h"
#include "runs/run_folder.h"
#include "ui/common/text_table_view.h"
#include "ui/common/widgets.h"
#include "ui/doctor/diagnosis_view.h"
#include "ui/server/server_browser.h"
#include "ui/state/script_controller.h"
#include "ui/state/trace_shelf.h"
#include "ui/state/workbench.h"
#include "ui/timeline/timeline_plot.h"

#include <QComboBox>
#include <QFileDialog>
#include <QFontDatabase>
#include <QGridLayout>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QProcess>
#include <QPushButton>
#include <QScrollBar>
#include <QSplitter>
#include <QTabWidget>

namespace headroom {

ScriptView::ScriptView(const Workbench& workbench, ScriptController& script, TraceShelf& shelf)
    : workbench_(workbench), script_(script), shelf_(shelf), command_(new QLineEdit),
      directory_(new QLineEdit(QDir::currentPath())), budget_(new QLineEdit),
      start_(makeButton(tr("Watch"), "watch script", [this] { start(); })),
      stop_(makeButton(tr("Stop the script"), "stop script", [this] { script_.stop(); })),
      problem_(makeProblemLabel("script problem")),
      absence_(makeLabel(tr("Choose any PyTorch script, or type its command, and press Watch. It runs unchanged.\n"
                            "Its memory appears here by module and by line, with a warning if something piles up.\n\n"
                            "In a notebook, run this line first, and open the folder that it returns:\n%1")
                             .arg(qt(notebookLine())),
                         "no script")),
      status_(makeLabel({}, "script status")), lane_(new QComboBox), halves_(new QSplitter), plot_(new TimelinePlot),
      lines_(new TextTableView("script lines", tr("Lines at the peak"))), output_(new QPlainTextEdit),
      diagnosis_(new DiagnosisView("script diagnosis", {})) {
    plot_->setObjectName("script plot");
    absence_->setAlignment(Qt::AlignCenter);
    halves_->setObjectName("script halves");
    halves_->addWidget(makeLeftHalf());
    halves_->addWidget(diagnosis_);
    halves_->setChildrenCollapsible(false);
    halves_->setSizes({5500, 4500});
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(makeForm());
    layout->addWidget(problem_);
    layout->addWidget(halves_, 1);
    layout->addWidget(absence_, 1);
    connect(&script, &ScriptController::changed, this, &ScriptView::refresh);
    connect(&workbench.serverChoice(), &ServerChoice::chosen, this, [this] {
        const QString host = workbench_.serverChoice().host();
        start_->setText(host.isEmpty() ? tr("Watch") : tr("Watch on %1").arg(host));
        directory_->setText(host.isEmpty() ? QDir::currentPath() : "~");
    });
    connect(lane_, &QComboBox::activated, this, &ScriptView::refreshLanes);
    refresh();
}

QLayout* ScriptView::makeForm() {
    auto* form = new QGridLayout;
    const auto addField = [&](QLineEdit* field, const QString& title, const char* name, int row, int column, int span) {
        auto* label = new QLabel(title);
        label->setBuddy(field);
        field->setObjectName(name);
        field->setAccessibleName(title);
        connect(field, &QLineEdit::returnPressed, start_, &QPushButton::click);
        form->addWidget(label, row, column);
        form->addWidget(field, row, column + 1, 1, span);
    };
    addField(command_, tr("Command"), "script command", 0, 0, 3);
    addField(directory_, tr("In folder"), "script folder", 1, 0, 1);
    addField(budget_, tr("Budget"), "script budget", 1, 2, 1);
    command_->setPlaceholderText("python train.py --epochs 3");
    command_->setToolTip(tr("No shell reads it. Put double quotes around a word that has spaces."));
    budget_->setPlaceholderText(tr("none, or 16GiB"));
    budget_->setToolTip(
        tr("Reports where tensors pass this size, as a GPU of that size would fail. The script goes on."));
    budget_->setMaximumWidth(textLines(this, 8));
    form->addWidget(makeButton(tr("Choose a script…"), "choose script", [this] { chooseScript(); }), 0, 4);
    form->addWidget(start_, 0, 5);
    form->addWidget(stop_, 1, 4, 1, 2);
    form->setColumnStretch(1, 1);
    return form;
}

QWidget* ScriptView::makeLeftHalf() {
    lane_->setObjectName("script lane");
    lane_->setAccessibleName(tr("Lane"));
    lane_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    output_->setObjectName("script output");
    output_->setAccessibleName(tr("The script's output"));
    output_->setReadOnly(true);
    output_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    auto* top = new QHBoxLayout;
    top->addWidget(status_, 1);
    top->addWidget(lane_);
    top->addWidget(makeButton(tr("Explore in the timeline"), "script timeline", [this] {
        shelf_.show(lane_->currentData().toInt());
        emit timelineWanted();
    }));
    auto* tabs = new QTabWidget;
    tabs->setObjectName("script tabs");
    tabs->addTab(lines_, tr("Lines"));
    tabs->addTab(output_, tr("Output"));
    auto* half = new QWidget;
    auto* column = new QVBoxLayout(half);
    column->setContentsMargins({});
    column->addLayout(top);
    column->addWidget(plot_, 3);
    column->addWidget(tabs, 2);
    return half;
}

void ScriptView::chooseScript() {
    if (const auto& server = workbench_.server()) {
        (new ServerBrowser(
             *server, directory_->text().toStdString(), [this](const std::string& path) { setScript(path); }, this))
            ->open();
        return;
    }
    const QString file = QFileDialog::getOpenFileName(this, tr("Choose a script"), directory_->text(),
                                                      tr("Python (*.py);;All files (*)"));
    if (!file.isEmpty()) {
        setScript(pathOf(file));
    }
}

void ScriptView::setScript(const fs::path& file) {
    const fs::path directory = file.parent_path();
    std::string python = "python3";
    for (const char* own : {"venv/bin/python", ".venv/bin/python"}) {
        python = QFileInfo(qt((directory / own).string())).isExecutable() ? own : python;
    }
    const std::string name = file.filename();
    command_->setText(joinCommand({python, name.starts_with('-') ? "./" + name : name}));
    directory_->setText(qt(directory.string()));
    command_->setFocus();
}

void ScriptView::start() {
    WatchRequest request{.folder = nextNumbered(workbench_.runsFolder(), "watch")};
    for (const QString& word : QProcess::splitCommand(command_->text())) {
        request.command.push_back(word.toStdString());
    }
    try {
        request.budgetBytes = parseBudget(budget_->text().toStdString());
    } catch (const Error& error) {
        setTextOrHide(problem_, error.what());
        return;
    }
    if (const auto& server = workbench_.server(); server && !request.command.empty()) {
        script_.startOn(*server, request, directory_->text().toStdString());
        return;
    }
    const fs::path directory = resolvePath(directory_->text().isEmpty() ? "." : directory_->text().toStdString());
    if (request.command.empty() || !QFileInfo(qt(directory.string())).isDir()) {
        setTextOrHide(problem_, request.command.empty()
                                    ? tr("Choose a script, or type its command.")
                                    : tr("%1: there is no such folder.").arg(qt(directory.string())));
        return;
    }
    script_.start(request, directory);
}

void ScriptView::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    refreshLanes();
}

void ScriptView::refresh() {
    const ScriptController::State& state = script_.state();
    halves_->setVisible(!script_.folder().empty());
    absence_->setVisible(script_.folder().empty());
    start_->setEnabled(!state.canStop && (!state.isAlive || !state.command.isEmpty()));
    stop_->setEnabled(state.canStop);
    setTextOrHide(problem_, script_.problem());
    status_->setText(qt(script_.folder().filename().string()) + ": " + state.progress);
    status_->setToolTip(plainToolTip(state.command));
    lines_->setTable(withRemarks(state.lines, tr("Code").toStdString()));
    for (int row = 0; row < lines_->rowCount() && lines_->columnCount() > 3; ++row) {
        lines_->item(row, 3)->setTextAlignment(Qt::AlignLeft | Qt::AlignVCenter);
        lines_->horizontalHeaderItem(3)->setTextAlignment(Qt::AlignLeft | Qt::AlignVCenter);
        lines_->horizontalHeader()->setSectionResizeMode(3, QHeaderView::Stretch);
    }
    if (output_->toPlainText() != state.output) {
        output_->setPlainText(state.output);
        output_->verticalScrollBar()->setValue(output_->verticalScrollBar()->maximum());
    }
    const std::string text =
        describeDiagnosis(state.diagnosis) + state.output.left(state.command.isEmpty() ? 2000 : 0).toStdString();
    if (std::exchange(diagnosisShown_, text) != text) {
        const int scrolled = diagnosis_->verticalScrollBar()->value();
        state.command.isEmpty() ? diagnosis_->showText(state.output) : diagnosis_->showDiagnosis(state.diagnosis);
        diagnosis_->verticalScrollBar()->setValue(scrolled);
    }
    refreshLanes();
}

void ScriptView::refreshLanes() {
    const auto& lanes = script_.lanes();
    for (int row = lane_->count() - 1; row >= 0; --row) {
        if (std::ranges::count(lanes, lane_->itemData(row).toInt(), &ScriptController::Lane::place) == 0) {
            lane_->removeItem(row);
        }
    }
    for (int row = 0; const auto& [name, place] : lanes) {
        if (lane_->findData(place) < 0) {
            lane_->insertItem(row, name, place);
        }
        ++row;
    }
    lane_->setVisible(lanes.size() > 1);
    findChild<QPushButton*>("script timeline")->setEnabled(!lanes.empty());
    static const Timeline none;
    plot_->setTimelines(lanes.empty() ? none : shelf_.timelineAt(lane_->currentData().toInt()));
    plot_->redraw();
}

} // namespace headroom
