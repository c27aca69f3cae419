#include "ui/timeline/timeline_view.h"

#include "memory/trace/trace_export.h"
#include "memory/trace/trace_file.h"
#include "runs/output.h"
#include "ui/charts/chart_export.h"
#include "ui/state/forecaster.h"
#include "ui/state/trace_shelf.h"
#include "ui/timeline/sample_panel.h"
#include "ui/timeline/side_plots.h"
#include "ui/timeline/timeline_plot.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QFileDialog>
#include <QLabel>
#include <QMenu>
#include <QPushButton>
#include <QSplitter>

namespace headroom {

TimelineView::TimelineView(TraceShelf& shelf, Forecaster& forecaster)
    : shelf_(shelf), forecaster_(forecaster), source_(new QComboBox), other_(new QComboBox),
      profile_(makeButton(tr("Profile the worst batch"), "profile worst", [this] { forecaster_.startProfile(); })),
      status_(makeLabel({}, "timeline status")),
      absence_(
          makeLabel(tr("Start a run or profile its worst batch, and its memory appears here.\nOr open a run, a saved "
                       "profile, or a snapshot from torch.cuda.memory._dump_snapshot()."),
                    "no timeline")),
      splitter_(new QSplitter), plot_(new TimelinePlot), loss_(new LossStrip), panel_(new SamplePanel(shelf)) {
    absence_->setAlignment(Qt::AlignCenter);
    splitter_->setObjectName("timeline halves");
    auto* charts = new QWidget;
    auto* column = new QVBoxLayout(charts);
    column->setContentsMargins({});
    column->setSpacing(0);
    column->addWidget(plot_, 4);
    column->addWidget(loss_, 1);
    splitter_->addWidget(charts);
    splitter_->addWidget(panel_);
    splitter_->setChildrenCollapsible(false);
    splitter_->setSizes({5550, 4450});
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(makeToolbar());
    layout->addWidget(splitter_, 1);
    layout->addWidget(absence_, 1);
    layout->addWidget(status_);

    for (LivePlot* plot : timePlots()) {
        plot->setToolTip(tr("Click to select, scroll to zoom, drag to move, double-click to see all."));
        plot->installEventFilter(this);
        connect(plot, &LivePlot::zoomed, this, [this](std::optional<QCPRange> zoom) {
            shelf_.setZoom(zoom ? std::optional(TraceShelf::Span{zoom->lower, zoom->upper}) : std::nullopt);
        });
        connect(plot, &LivePlot::picked, this, [this](double seconds) { shelf_.select(plot_->pointNear(seconds)); });
    }
    plot_->alignWith(*loss_);
    connect(&shelf, &TraceShelf::changed, this, &TimelineView::refresh);
    connect(&shelf, &TraceShelf::listChanged, this, &TimelineView::listSources);
    connect(&forecaster, &Forecaster::changed, this, &TimelineView::refreshStatus);
    for (const BackgroundTask* task : {&forecaster.measuring(), &shelf.opening(), &std::as_const(exporting_)}) {
        connect(task, &BackgroundTask::progressed, this, &TimelineView::refreshStatus);
        connect(task, &BackgroundTask::changed, this, &TimelineView::refreshStatus);
    }
    listSources();
    refresh();
}

QLayout* TimelineView::makeToolbar() {
    source_->setObjectName("timeline source");
    source_->setAccessibleName(tr("Timeline to show"));
    other_->setObjectName("compare with");
    other_->setAccessibleName(tr("Compare with"));
    for (QComboBox* box : {source_, other_}) {
        box->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
        box->setMinimumContentsLength(12);
    }
    connect(source_, &QComboBox::activated, &shelf_, &TraceShelf::show);
    connect(other_, &QComboBox::activated, this, [this](int place) {
        shelf_.compareWith(place == 0 ? std::nullopt : std::optional(place - 1));
        panel_->showComparison();
    });
    profile_->setToolTip(tr("Runs a few steps on the batch with the highest forecast peak. No run is changed."));
    needingSamples_ = {
        makeButton(tr("Whole run"), "whole run", [this] { shelf_.show(shelf_.shown()); }),
        makeButton(tr("This step"), "this step", [this] { shelf_.showStepOf(shelf_.point()); }),
        makeButton(tr("Go to peak"), "the peak", [this] { shelf_.showStepOf(shelf_.timeline().highest()); }),
        makeExportButton()};
    auto* row = new QHBoxLayout;
    row->addWidget(source_);
    row->addWidget(makeButton(tr("Open…"), "open timeline", [this] { chooseFile(); }));
    row->addWidget(profile_);
    row->addWidget(new QLabel(tr("Compare with")));
    row->addWidget(other_);
    row->addStretch();
    for (QWidget* button : needingSamples_) {
        row->addWidget(button);
    }
    return row;
}

QPushButton* TimelineView::makeExportButton() {
    auto* button = new QPushButton(tr("Export"));
    auto* menu = new QMenu(button);
    button->setMenu(menu);
    const auto add = [&](const QString& text, Export what, const QString& name, const QStringList& endings) {
        menu->addAction(text, this, [this, text, what, name, endings] {
            QFileDialog dialog(this, text.chopped(1));
            dialog.setAcceptMode(QFileDialog::AcceptSave);
            QStringList filters;
            for (const QString& ending : endings) {
                filters << QString("%1 (*.%2)").arg(ending.toUpper(), ending);
            }
            dialog.setNameFilters(filters);
            dialog.setDefaultSuffix(endings.first());
            connect(&dialog, &QFileDialog::filterSelected, &dialog,
                    [&](const QString& filter) { dialog.setDefaultSuffix(endings.value(filters.indexOf(filter))); });
            dialog.selectFile(name);
            if (dialog.exec() == QDialog::Accepted) {
                exportTo(what, pathOf(dialog.selectedFiles().first()));
            }
        });
    };
    const QStringList pictures{"png", "svg", "pdf"};
    add(tr("Memory chart…"), Export::Timeline, "memory", pictures);
    add(tr("Loss chart…"), Export::Loss, "loss", pictures);
    add(tr("Peak vs length chart…"), Export::Scatter, "peak-and-length", pictures);
    add(tr("System chart…"), Export::Machine, "machine", pictures);
    menu->addSeparator();
    add(tr("Visible data as CSV…"), Export::Figures, "memory", {"csv"});
    add(tr("This step for Perfetto…"), Export::Step, "step", {"json"});
    add(tr("Whole timeline, to open later…"), Export::Session, "profile", {"jsonl"});
    return button;
}

void TimelineView::exportTo(Export what, const fs::path& file) {
    exported_.clear();
    const Timeline& timeline = shelf_.timeline();
    const auto done = [this, file] { exported_ = tr("Wrote %1").arg(qt(file.string())); };
    if (what <= Export::Machine) {
        panel_->refresh(true);
        LivePlot& chart = *std::array<LivePlot*, 4>{plot_, loss_, &panel_->scatter(),
                                                    &panel_->machinePlot()}[static_cast<std::size_t>(what)];
        if (!chart.isVisible()) {
            chart.resize(plot_->size());
        }
        chart.redrawNow();
        exporting_.runHere([&] {
            Output(file, OutputKind::Chart, Output::confirmed).write([&](const fs::path& path) {
                saveChart(chart, path);
            });
            done();
        });
        return;
    }
    Timeline::Range range = what == Export::Step ? timeline.stepAround(shelf_.point()) : timeline.whole();
    if (const auto& zoom = shelf_.zoom(); zoom && what == Export::Figures) {
        range = {timeline.pointAt(std::nextafter(zoom->first, zoom->second)), timeline.pointAt(zoom->second) + 1};
    }
    // A run goes on adding to its timeline, so the work has a copy.
    exporting_.start(tr("Exporting…"), [what, file, range, done,
                                        copy = std::make_shared<const Timeline>(timeline)](const Monitor& monitor) {
        const OutputKind kind = what == Export::Step ? OutputKind::Perfetto : OutputKind::Figures;
        Output(file, what == Export::Session ? OutputKind::Trace : kind, Output::confirmed)
            .write([&](const fs::path& path) {
                if (what == Export::Session) {
                    writeTrace(path, *copy);
                } else {
                    (what == Export::Step ? exportPerfetto : exportCsv)(path, *copy, range, monitor);
                }
            });
        return std::function<void()>(done);
    });
}

void TimelineView::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    refresh();
}

bool TimelineView::eventFilter(QObject* watched, QEvent* event) {
    const int key = event->type() == QEvent::KeyPress ? static_cast<QKeyEvent*>(event)->key() : 0;
    if (key != Qt::Key_Left && key != Qt::Key_Right) {
        return QWidget::eventFilter(watched, event);
    }
    const std::size_t last = shelf_.timeline().points().size() - 1;
    const std::size_t point =
        key == Qt::Key_Left ? std::max<std::size_t>(shelf_.point(), 1) - 1 : std::min(shelf_.point() + 1, last);
    const double seconds = shelf_.timeline().points()[point].seconds;
    if (const auto& zoom = shelf_.zoom(); zoom && (seconds <= zoom->first || seconds > zoom->second)) {
        shelf_.showStepOf(point);
    } else {
        shelf_.select(point);
    }
    return true;
}

void TimelineView::chooseFile() {
    const QString file = QFileDialog::getOpenFileName(
        this, tr("Open a timeline"), {},
        tr("A run's memory.jsonl, a profile or a snapshot (*.jsonl *.pickle *.pkl);;All files (*)"));
    if (!file.isEmpty()) {
        shelf_.open(pathOf(file));
    }
}

void TimelineView::listSources() {
    const int compared = std::max(other_->currentIndex(), 0);
    source_->clear();
    other_->clear();
    other_->addItem(tr("nothing"));
    for (int place = 0; place < shelf_.count(); ++place) {
        source_->addItem(shelf_.nameOf(place));
        other_->addItem(shelf_.nameOf(place));
    }
    source_->setCurrentIndex(shelf_.shown());
    other_->setCurrentIndex(compared);
}

void TimelineView::refresh() {
    const Timeline& timeline = shelf_.timeline();
    const auto other = shelf_.compared();
    plot_->setTimelines(timeline, other ? &shelf_.timelineAt(*other) : nullptr,
                        other ? shelf_.nameOf(*other) : QString());
    loss_->setTimeline(timeline);
    panel_->machinePlot().setTimeline(timeline);
    refreshStatus();
    source_->setCurrentIndex(shelf_.shown());
    splitter_->setVisible(!timeline.isEmpty());
    absence_->setVisible(timeline.isEmpty());
    loss_->setVisible(!timeline.losses().empty());
    for (QWidget* button : needingSamples_) {
        button->setEnabled(!timeline.isEmpty());
    }
    if (timeline.isEmpty() || !isVisible()) {
        return;
    }
    const auto& zoom = shelf_.zoom();
    const auto middleOf = [&](std::size_t point) {
        return (timeline.startOf(point) + timeline.points()[point].seconds) / 2;
    };
    for (LivePlot* plot : timePlots()) {
        plot->setWholeRange(plot_->lastKey());
        plot->setCursorAt(shelf_.selection() || !shelf_.isLive() ? middleOf(shelf_.point()) : notANumber,
                          shelf_.baseline() ? middleOf(*shelf_.baseline()) : notANumber);
        plot->setZoom(zoom ? std::optional(QCPRange(zoom->first, zoom->second)) : std::nullopt);
    }
    panel_->refresh();
}

void TimelineView::refreshStatus() {
    profile_->setEnabled(forecaster_.canProfile());
    QString text = exported_;
    bool failed = false;
    for (const BackgroundTask* task : {&forecaster_.measuring(), &shelf_.opening(), &std::as_const(exporting_)}) {
        if (!task->activity().isEmpty() || !task->problem().isEmpty()) {
            text = task->activity() + task->problem();
            failed = !task->problem().isEmpty();
        }
    }
    status_->setText(text.isEmpty() ? tr("Click to select, and step with the arrow keys. Scroll to zoom, drag to move.")
                                    : text);
    setTextInk(status_, failed ? Ink::Red : Ink::Grey);
}

std::array<LivePlot*, 3> TimelineView::timePlots() const {
    return {plot_, loss_, &panel_->machinePlot()};
}

} // namespace headroom
