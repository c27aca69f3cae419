#include "ui/training/training_page.h"

#include "runs/wording.h"
#include "ui/common/card.h"
#include "ui/forms/folded_form.h"
#include "ui/forms/key_form.h"
#include "ui/forms/verdict_box.h"
#include "ui/state/run_controller.h"
#include "ui/state/trace_shelf.h"
#include "ui/state/workbench.h"
#include "ui/training/choices_view.h"
#include "ui/training/device_ticks.h"
#include "ui/training/head_charts.h"
#include "ui/training/rank_lanes.h"
#include "ui/training/rate_panel.h"
#include "ui/training/run_charts.h"

#include <QBoxLayout>
#include <QFileDialog>
#include <QLabel>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QScrollArea>
#include <QSlider>
#include <QTabBar>
#include <QTabWidget>

namespace headroom {

TrainingPage::TrainingPage(Workbench& workbench, const RunController& run, TraceShelf& shelf)
    : run_(run), charts_(new RunCharts([&shelf](std::int64_t step) { shelf.showStep(0, step); })),
      heads_(new HeadCharts), lanes_(new RankLanes(run.history())), views_(new QTabWidget), log_(new QPlainTextEdit) {
    views_->setObjectName("run views");
    views_->setDocumentMode(true);
    views_->addTab(charts_, tr("Curves"));
    views_->addTab(lanes_, tr("Devices"));
    views_->addTab(heads_, tr("Heads"));
    views_->tabBar()->hide();
    log_->setObjectName("log");
    log_->setAccessibleName(tr("Messages of the run"));
    log_->setReadOnly(true);
    log_->setPlaceholderText(tr("Press Start. The run's curves appear above, and its messages here."));
    log_->setMaximumHeight(textLines(this, 4.6));

    auto* right = new QVBoxLayout;
    right->addWidget(new VerdictBox(workbench, run, "training "));
    right->addWidget(views_, 1);
    right->addLayout(makeChartTools());
    right->addWidget(log_);
    auto* layout = new QHBoxLayout(this);
    QScrollArea* side = makeSidePanel(makeForm(workbench));
    side->widget()->setAutoFillBackground(false);
    side->viewport()->setAutoFillBackground(false);
    layout->addWidget(side);
    layout->addLayout(right, 1);

    connect(&run, &RunController::updated, this, &TrainingPage::refresh);
    connect(&shelf, &TraceShelf::changed, this, [this, &shelf] {
        const auto& point = shelf.selection();
        charts_->setCursorAt(point && shelf.shown() == 0 ? shelf.timeline().points()[*point].step : notANumber);
    });
    connect(&run, &RunController::rewound, this, [this] {
        charts_->clear();
        heads_->clear();
        lanes_->clear();
        log_->clear();
        linesShown_ = 0;
    });
}

QLayout* TrainingPage::makeChartTools() {
    auto* smoothing = new QSlider(Qt::Horizontal);
    smoothing->setObjectName("smoothing");
    smoothing->setAccessibleName(tr("Smoothing"));
    smoothing->setRange(0, 99);
    smoothing->setMaximumWidth(textLines(this, 10));
    connect(smoothing, &QSlider::valueChanged, this, [this](int percent) {
        charts_->setSmoothing(percent / 100.0, run_.history());
        heads_->setSmoothing(percent / 100.0, run_.history());
    });
    smoothing->setValue(80);
    QLabel* hint =
        makeCaption(tr("Scroll to zoom, double-click to see all, click to select a step for the Memory page."));
    hint->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    auto* tools = new QHBoxLayout;
    tools->addWidget(new QLabel(tr("Smoothing")));
    tools->addWidget(smoothing);
    tools->addWidget(hint, 1);
    return tools;
}

QWidget* TrainingPage::makeForm(Workbench& workbench) {
    const std::vector<std::string> main{"train.epochs", "train.batch", "train.patience", "train.learning_rate",
                                        "train.head_learning_rate"};
    auto* rest = new KeyForm(workbench);
    rest->addHeading(tr("Optimisation"));
    rest->addSection("train", main);
    rest->addHeading(tr("Augmentation"));
    rest->addSection("augment");
    rest->addHeading(tr("Devices"));
    rest->addWidget(new DeviceTicks(workbench), tr("CPU GPU cuda processes"));
    rest->addSection("device");
    rest->addHeading(tr("Checkpoints"));
    rest->addSection("checkpoint");
    rest->addHeading(tr("Run"));
    rest->addSection("about");
    rest->addWidget(makeRunsFolderRow(workbench), tr("folder for runs"));

    auto* first = new KeyForm(workbench);
    first->addHeading(tr("Training"));
    first->addKeys(main);
    first->addWidget(new RatePanel(workbench, run_));
    auto* card = new Card(QPalette::Window);
    (new QVBoxLayout(card))->addWidget(first);
    card->layout()->setContentsMargins({});

    auto* panel = new QWidget;
    auto* layout = new QVBoxLayout(panel);
    layout->setContentsMargins({});
    layout->addWidget(card);
    layout->addWidget(new FoldedForm(rest));
    layout->addWidget(new ChoicesView(workbench, run_));
    layout->addStretch(1);
    return panel;
}

QWidget* TrainingPage::makeRunsFolderRow(Workbench& workbench) {
    QPushButton* folder = makeButton(tr("Choose the folder for runs…"), "runs folder", [this, &workbench] {
        const QString chosen = QFileDialog::getExistingDirectory(this, tr("Folder for runs"));
        if (!chosen.isEmpty()) {
            workbench.setRunsFolder(pathOf(chosen));
        }
    });
    QLabel* place = makeLabel();
    const auto showPlace = [place, &workbench] {
        place->setText(tr("Runs go to %1").arg(qt(workbench.runsFolder().string())));
    };
    connect(&workbench, &Workbench::experimentChanged, this, showPlace);
    showPlace();
    auto* row = new QWidget;
    auto* layout = new QVBoxLayout(row);
    layout->setContentsMargins({});
    layout->addWidget(folder);
    layout->addWidget(place);
    return row;
}

void TrainingPage::refresh() {
    const RunHistory& history = run_.history();
    charts_->extend(history);
    lanes_->extend();
    heads_->extend(history);
    const bool hasRanks = history.start && !history.start->ranks.empty();
    const bool hasHeads = history.start && !history.start->heads.empty();
    for (const auto& [view, isShown] : {std::pair<QWidget*, bool>{lanes_, hasRanks}, {heads_, hasHeads}}) {
        if (const int place = views_->indexOf(view); views_->isTabVisible(place) != isShown) {
            views_->setCurrentIndex(views_->currentIndex() == place ? 0 : views_->currentIndex());
            views_->setTabVisible(place, isShown);
        }
    }
    views_->tabBar()->setVisible(hasRanks || hasHeads);
    for (; linesShown_ < history.messages.size(); ++linesShown_) {
        log_->appendPlainText(qt(describeMessage(history.messages[linesShown_]).value()));
    }
}

} // namespace headroom
