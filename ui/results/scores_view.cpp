#include "ui/results/scores_view.h"

#include "analysis/comparison.h"
#include "analysis/cross_validation.h"
#include "analysis/score_sheet.h"
#include "runs/wording.h"
#include "tasks/model_head.h"
#include "ui/charts/live_plot.h"
#include "ui/common/text_table_view.h"
#include "ui/forms/key_form.h"
#include "ui/results/confusion_view.h"
#include "ui/results/scored_clips_view.h"

namespace headroom {
namespace {

/// The rate at which the model of a run, a cross-validation or a run's table hears its clips.
int modelRateOf(const fs::path& source) {
    const RunFolder run = isCrossValidation(source)
                              ? foldRunsOf(source).at(0)
                              : RunFolder(fs::is_directory(source) ? source : source.parent_path().parent_path());
    const bool hasModel = fs::exists(run.checkpoints() / ModelFiles::configName); // Scores can do without it.
    return (hasModel ? readModelSpec(run.modelFiles({})) : baseModelSpec()).sampleRate;
}

} // namespace

ScoresView::ScoresView(Workbench& workbench, const QString& prefix)
    : headsTitle_(new QLabel(tr("Head"))), heads_(new ChoiceBox), title_(makeLabel({}, prefix + "scores title")),
      body_(new QWidget), tabs_(new QTabWidget), confusion_(new ConfusionView(prefix + "confusion")),
      estimates_(addTable(prefix + "intervals", tr("Intervals"))),
      classes_(addTable(prefix + "class scores", tr("By class"))),
      edits_(addTable(prefix + "error counts", tr("Errors"))),
      commonErrors_(addTable(prefix + "commonest errors", tr("Commonest errors"))),
      corpora_(addTable(prefix + "corpus scores", tr("By corpus"))),
      groups_(addTable(prefix + "speaker scores", tr("By speaker"))),
      folds_(addTable(prefix + "fold scores", tr("By fold"))),
      columns_(addTable(prefix + "column scores", tr("By column"))),
      tapPlot_(new LivePlot(prefix + "tap weights", tr("Learned weight of each tap, %"))),
      taps_(tapPlot_->addSeries({}, Ink::Blue, LivePlot::Style::Stems)),
      clips_(new ScoredClipsView(workbench, prefix)) {
    heads_->setObjectName(prefix + "scored head");
    heads_->setAccessibleName(tr("Head"));
    heads_->setToolTip(tr("The head whose scores are shown"));
    heads_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    heads_->hide();
    tapPlot_->tickWholeNumbers();
    tapPlot_->xAxis->setLabel(tr("layer"));
    tabs_->insertTab(0, confusion_, tr("Confusion"));
    tabs_->addTab(tapPlot_, tr("Tap weights"));
    auto* sides = new QHBoxLayout(body_);
    sides->setContentsMargins({});
    sides->addWidget(tabs_, 6);
    sides->addWidget(clips_, 5);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    auto* top = new QHBoxLayout;
    headsTitle_->setBuddy(heads_);
    headsTitle_->setMinimumHeight(heads_->sizeHint().height());
    top->addWidget(headsTitle_, 0, Qt::AlignTop);
    top->addWidget(heads_, 0, Qt::AlignTop);
    top->addWidget(title_, 1, Qt::AlignTop);
    layout->addLayout(top);
    layout->addWidget(body_, 1);

    connect(confusion_, &QTableWidget::currentCellChanged, this, [this](int row, int column) {
        if (row >= 0 && column >= 0) {
            clips_->showCell(labels_[static_cast<std::size_t>(row)], labels_[static_cast<std::size_t>(column)]);
        }
    });
    connect(confusion_, &QTableWidget::cellClicked, this,
            [this](int row, int column) { emit confusion_->currentCellChanged(row, column, row, column); });
    connect(commonErrors_, &QTableWidget::itemSelectionChanged, this, [this] {
        if (const int row = commonErrors_->currentRow(); row >= 0 && !commonErrors_->selectedItems().empty()) {
            const std::vector<std::string>& cells = commonErrors_->table().rows[static_cast<std::size_t>(row)].cells;
            clips_->showCell(cells[1], cells[2]);
        }
    });
    connect(heads_, &QComboBox::activated, this, [this](int place) {
        head_ = place == 0 ? "" : heads_->itemText(place).toStdString();
        showScoresOf(run_);
    });
    connect(&reading_, &BackgroundTask::changed, this, [this] {
        if (!reading_.problem().isEmpty()) {
            setTextOrHide(title_, reading_.problem()); // The list of heads stays, as another may have scores.
            body_->hide();
        }
    });
    setColumns({});
    setTapWeights({});
    showNothing();
}

TextTableView* ScoresView::addTable(const QString& name, const QString& title) {
    auto* table = new TextTableView(name, title);
    tabs_->addTab(table, title);
    return table;
}

void ScoresView::showScoresOf(const fs::path& source, const QString& whose, const std::optional<Caveats>& known) {
    const bool isTable = !fs::is_directory(source);
    if (!isTable && source != run_) {
        run_ = source;
        head_.clear();
        setHeads({});
    }
    reading_.start({}, [this, source, whose, known, isTable, head = isTable ? "" : head_](const Monitor& monitor) {
        monitor.check();
        const HeldOutScores scores = heldOutScoresOf(source, {}, head);
        const bool hasFolds = isCrossValidation(source);
        const auto sheet = std::make_shared<const ScoreSheet>(scoreSheetOf(scores.tables));
        const std::string metric = head.empty() ? headlineOf(sheet->task, source) : headlineMetric(sheet->task);
        const QString clips = hasFolds ? tr("Mean over the test folds")
                                       : (whose.isEmpty() ? tr("The %1 clips").arg(qt(scores.split)) : whose);
        QString title = headline_ ? QString()
                                  : tr("%1: %2 %3. %4")
                                        .arg(clips, qt(metricInfo(metric).title),
                                             qt(describeEstimate(metric, sheet->estimates.byMetric.at(metric))),
                                             qt(describeResampling(sheet->estimates)));
        title += sheet->labels.empty()
                     ? QString()
                     : tr(" Rows are true labels, and columns predictions. Click a cell for its clips.");
        for (const Caveat& caveat : known.value_or(scores.caveats)) {
            title += qt("\n" + describeCaveats({caveat}, ""));
        }
        return [this, sheet, title, metric, clips, isTable, names = headNamesOf(source), rate = modelRateOf(source),
                isOfFirstHead = head.empty(), folds = hasFolds && head.empty() ? foldTable(source) : TextTable()] {
            if (!isTable) {
                setHeads(names);
            }
            setTextOrHide(title_, title.trimmed());
            if (headline_) {
                headline_(*sheet, metric, clips);
            }
            fill(folds_, withRemarks(folds, "Selected"));
            clips_->setModel(rate, isOfFirstHead);
            setSheet(sheet);
        };
    });
}

void ScoresView::showNothing(const QString& why) {
    reading_.cancel();
    setTextOrHide(title_, why);
    run_.clear();
    head_.clear();
    setHeads({});
    body_->hide();
}

void ScoresView::onHeadChosen(const std::function<void()>& then) {
    connect(heads_, &QComboBox::activated, this, then);
}

void ScoresView::setHeads(const std::vector<std::string>& names) {
    QStringList choices;
    std::ranges::transform(names, std::back_inserter(choices), qt);
    setChoices(heads_, choices);
    heads_->setVisible(names.size() > 1);
    headsTitle_->setVisible(names.size() > 1);
}

void ScoresView::setSheet(const std::shared_ptr<const ScoreSheet>& sheet) {
    labels_ = sheet->labels;
    confusion_->setSheet(sheet);
    setTabShown(confusion_, confusion_->rowCount() > 0);
    fill(estimates_, estimateTable(*sheet));
    fill(classes_, classTable(*sheet));
    tabs_->setTabText(tabs_->indexOf(classes_), sheet->tags.empty() ? tr("By class") : tr("By tag"));
    const WordErrors errors = sheet->wordErrors.value_or(WordErrors());
    commonErrors_->clearSelection();
    fill(edits_, editTable(errors));
    fill(commonErrors_, commonErrorTable(errors, 200));
    fill(corpora_, corpusTable(*sheet));
    fill(groups_, groupTable(*sheet));
    clips_->setSheet(sheet);
    body_->show();
}

void ScoresView::setTabShown(QWidget* tab, bool shown) {
    const int place = tabs_->indexOf(tab);
    if (tabs_->isTabVisible(place) != shown) {
        tabs_->setTabVisible(place, shown);
    }
    if (tab == confusion_ && shown && body_->isHidden()) {
        tabs_->setCurrentIndex(place);
    }
}

void ScoresView::fill(TextTableView* view, TextTable table) {
    setTabShown(view, !table.rows.empty());
    view->setTable(std::move(table));
}

void ScoresView::setColumns(const Scores& scores) {
    tabs_->setTabText(tabs_->indexOf(columns_), scores.thresholds.empty() ? tr("By column") : tr("Thresholds"));
    fill(columns_, columnTable(scores));
}

void ScoresView::setTapWeights(const RunHead& head) {
    tapPlot_->clearSeries();
    for (std::size_t i = 0; i < std::min(head.taps.size(), head.tapWeights.size()); ++i) {
        taps_->addData(head.taps[i], 100 * head.tapWeights[i]);
        tapPlot_->setWholeRange(head.taps[i] + 0.5, -0.5);
    }
    setTabShown(tapPlot_, taps_->dataCount() > 0);
    tapPlot_->redraw();
}

} // namespace headroom
