#include "ui/results/results_page.h"

#include "base/text.h"
#include "base/units.h"
#include "experiment/keys.h"
#include "jobs/worker_process.h"
#include "runs/run_folder.h"
#include "runs/wording.h"
#include "ui/common/widgets.h"
#include "ui/results/scores_view.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QFileDialog>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QTableWidget>

namespace headroom {
namespace {

QString sentencesOf(const std::vector<Notice>& notices) {
    QString text;
    for (const Notice& notice : notices) {
        text += ' ' + qt(notice.message);
    }
    return text;
}

std::string taskOfHead(const StartEvent& start, const std::string& name) {
    const auto head = std::ranges::find(start.heads, name, &RunHead::name);
    return head == start.heads.end() ? start.task : head->task;
}

using TitledCells = std::vector<std::pair<QString, QTableWidgetItem*>>;

/// What one head made of a clip. `prefix` starts the titles.
void addCells(TitledCells& cells, const Predictions& predictions, std::size_t clip, const QString& prefix,
              const QWidget* table) {
    const Answer answer = taskInfo(predictions.task).answer;
    const Prediction& prediction = predictions.clips[clip];
    const bool classifies = answer == Answer::Class || answer == Answer::Tags;
    if (classifies || answer == Answer::Text) {
        const QString text =
            qt(answer == Answer::Tags ? listed(prediction.labels, prediction.labels.size()) : prediction.label);
        cells.emplace_back(prefix + QObject::tr("Prediction"), new QTableWidgetItem(text))
            .second->setToolTip(plainToolTip(text));
    }
    for (const auto& [label, value] : prediction.scores) {
        cells.emplace_back(prefix + (prediction.embedding.empty()
                                         ? qt(label)
                                         : QObject::tr("Cosine similarity to the first clip's speaker embedding")),
                           classifies ? makeShadedCell(qt(formatPercent(value)), value, table)
                                      : makeNumberCell(QString::number(value, 'g', 4)));
    }
}

} // namespace

ResultsPage::ResultsPage(Workbench& workbench, const RunController& run)
    : workbench_(workbench), run_(run), summary_(makeLabel({}, "results")),
      exportButton_(makeButton(tr("Export for Transformers…"), "export model",
                               [this] {
                                   exportTo(QFileDialog::getSaveFileName(this, tr("Name a new folder for the model"),
                                                                         qt(run_.folder().string()) + "-model"));
                               })),
      evaluateButton_(makeButton(tr("Evaluate on open dataset"), "evaluate", [this] { evaluate(); })),
      withTrained_(new QCheckBox(tr("Include training clips"))),
      tuneButton_(makeButton(tr("Fine-tune this encoder"), "fine-tune", [this] { fineTune(); })),
      mapTitle_(new QLabel(tr("Label map"))), labelMap_(new QLineEdit),
      cancelButton_(makeButton(tr("Cancel"), "cancel results", [this] { task_.cancel(); })),
      status_(makeLabel({}, "results status")), problem_(makeProblemLabel("predict problem")),
      scores_(new ScoresView(workbench)),
      predictButton_(
          makeButton(tr("Predict for audio files…"), "predict",
                     [this] { predict(QFileDialog::getOpenFileNames(this, tr("Predict"), {}, audioFileFilter())); })),
      predictHint_(makeLabel()), predictions_(makeReadOnlyTable("predictions")) {
    evaluateButton_->setToolTip(plainToolTip(
        tr("The clips on the Data page that the run has not trained on. Open another corpus there first.")));
    withTrained_->setObjectName("include trained");
    labelMap_->setObjectName("label map");
    labelMap_->setAccessibleName(tr("Label map"));
    predictions_->setAccessibleName(tr("Predictions"));
    predictions_->verticalHeader()->hide();
    predictions_->horizontalHeader()->setMinimumSectionSize(textLines(this, 4));
    auto* uses = new QHBoxLayout;
    uses->addWidget(exportButton_);
    uses->addWidget(evaluateButton_);
    uses->addWidget(withTrained_);
    uses->addWidget(tuneButton_);
    uses->addWidget(mapTitle_);
    uses->addWidget(labelMap_, 1);
    uses->addWidget(cancelButton_);
    uses->addStretch();
    auto* tools = new QHBoxLayout;
    tools->addWidget(predictButton_);
    tools->addWidget(predictHint_, 1);
    auto* layout = new QVBoxLayout(this);
    layout->addWidget(summary_);
    layout->addLayout(uses);
    layout->addWidget(status_);
    layout->addWidget(problem_);
    layout->addWidget(scores_, 3);
    layout->addLayout(tools);
    layout->addWidget(predictions_, 1);

    connect(&run, &RunController::ended, this, &ResultsPage::refresh);
    connect(&run, &RunController::updated, this, &ResultsPage::refreshTools);
    connect(&run, &RunController::rewound, this, [this] {
        outcome_.clear();
        task_.cancel();
        showPredictions({});
        refresh();
    });
    scores_->onHeadChosen([this] {
        refreshHead();
        refreshTools();
    });
    connect(&workbench, &Workbench::dataChanged, this, &ResultsPage::refreshTools);
    connect(&task_, &BackgroundTask::changed, this, &ResultsPage::refreshTools);
    connect(&task_, &BackgroundTask::progressed, this, &ResultsPage::refreshTools);
    refresh();
}

bool ResultsPage::isIdle() const {
    return !run_.isActive() && !task_.isBusy() && run_.history().stepsDone() > 0;
}

bool ResultsPage::canPredict() const {
    const auto& start = run_.history().start;
    return isIdle() && start && taskInfo(start->task).answer != Answer::None;
}

Experiment ResultsPage::settings() const {
    Experiment settings = workbench_.experiment();
    settings.model = {.source = run_.folder()};
    static const TrainSettings defaults; // g++ 12 warns wrongly of a temporary.
    settings.train = defaults;
    return settings;
}

void ResultsPage::predict(const QStringList& files) {
    if (files.isEmpty() || !canPredict()) {
        return;
    }
    Experiment own = settings();
    own.data = {};
    std::vector<std::string> audio;
    for (const QString& file : files) {
        audio.push_back(file.toStdString());
    }
    outcome_.clear();
    task_.start(tr("Starting…"), [this, own, audio](const Monitor& monitor) {
        return [this, predictions = runJob(PredictRequest{own, audio}, monitor)] {
            showPredictions(predictions);
            outcome_ = sentencesOf(predictions.notices).trimmed();
        };
    });
}

void ResultsPage::exportTo(const QString& folder) {
    if (folder.isEmpty() || !isIdle()) {
        return;
    }
    outcome_.clear();
    task_.start(tr("Starting…"), [this, run = run_.folder(), folder](const Monitor& monitor) {
        return [this, exported = runJob(ExportRequest{run, pathOf(folder)}, monitor)] {
            outcome_ = qt(describeExport(exported)) + sentencesOf(exported.notices);
        };
    });
}

void ResultsPage::evaluate() {
    outcome_.clear();
    task_.start(tr("Starting…"), [this, own = settings(), map = labelMap_->text().toStdString(),
                                  withTrained = withTrained_->isChecked(),
                                  head = scores_->head()](const Monitor& monitor) {
        const RunFolder run(own.model.source);
        fs::create_directories(run.scores());
        const fs::path table = run.nextEvaluationFile();
        return [this, table, name = fs::path(own.data.sources.front()).filename(),
                evaluation = runJob(EvaluateRequest{own, parseLabelMap({map}), table, withTrained, head}, monitor)] {
            outcome_ = tr("On %1 clips: %2. Each clip's row is in %3.")
                           .arg(evaluation.scores.clips)
                           .arg(qt(describeScores(evaluation.scores)), qt(table.string()));
            outcome_ += sentencesOf(evaluation.notices);
            scores_->setColumns(evaluation.scores);
            scores_->showScoresOf(table, tr("The clips of %1").arg(qt(name.string())), evaluation.caveats);
        };
    });
}

void ResultsPage::fineTune() {
    workbench_.edit([this](Experiment& experiment) {
        experiment.model = {.source = run_.folder(), .timeMask = 0.05};
        experiment.task = {};
        setKey(experiment, "train.best", nullptr);
    });
    outcome_ = tr("This run is now the model, with its feature encoder frozen. Open labelled data, choose the task on "
                  "the Model page, and press Start.");
    refreshTools();
}

void ResultsPage::refresh() {
    refreshTools();
    const RunHistory& history = run_.history();
    const RunSummary end = history.end.value_or(RunSummary());
    if (end.test || end.validation) {
        scores_->showScoresOf(run_.folder());
    } else {
        scores_->showNothing();
    }
    refreshHead();
    RunSummary brief = end;
    brief.ranks.clear(); // Their table needs a terminal's font, and the Training page has their lanes.
    summary_->setText(history.end ? qt(describeResults(brief, run_.folder())).trimmed()
                                  : tr("Scores appear here when a run ends. Earlier runs are on the Runs page."));
}

void ResultsPage::refreshHead() {
    const RunSummary end = run_.history().end.value_or(RunSummary());
    const Scores scores = end.test.value_or(end.validation.value_or(Scores()));
    const auto scored = std::ranges::find(scores.heads, scores_->head(), &HeadScores::name);
    scores_->setColumns(scored == scores.heads.end() ? scores : scored->scores);
    const auto head = std::ranges::find(end.heads, scores_->head(), &RunHead::name);
    scores_->setTapWeights(head == end.heads.end() ? RunHead{.taps = end.taps, .tapWeights = end.tapWeights} : *head);
}

void ResultsPage::refreshTools() {
    const auto& start = run_.history().start;
    exportButton_->setEnabled(isIdle());
    evaluateButton_->setEnabled(isIdle() && workbench_.data());
    withTrained_->setEnabled(evaluateButton_->isEnabled());
    const TaskSettings task = start ? TaskSettings{taskOfHead(*start, scores_->head())} : TaskSettings();
    for (QWidget* part : std::array<QWidget*, 2>{mapTitle_, labelMap_}) {
        part->setVisible(start && task.pools());
    }
    labelMap_->setPlaceholderText(
        task.answer() == Answer::Numbers
            ? tr("dataset column = model output, such as: act=arousal")
            : tr("dataset class = model class, or empty to skip it, such as: angry=anger, calm="));
    tuneButton_->setVisible(task.answer() == Answer::None);
    tuneButton_->setEnabled(isIdle());
    cancelButton_->setVisible(task_.isBusy());
    predictButton_->setEnabled(canPredict());
    predictHint_->setText(
        canPredict() ? tr("Or drop them on the window. The best checkpoint is used.")
                     : (isIdle() ? tr("A pretrained encoder predicts nothing until it is fine-tuned.") : QString()));
    setTextOrHide(status_, task_.activity() + outcome_);
    setTextOrHide(problem_, task_.problem());
}

void ResultsPage::showPredictions(const Predictions& predictions) {
    predictions_->setRowCount(static_cast<int>(predictions.clips.size()));
    predictions_->setColumnCount(0);
    for (std::size_t clip = 0; clip < predictions.clips.size(); ++clip) {
        const std::string name = predictions.clips[clip].source.name();
        TitledCells cells{{tr("File"), new QTableWidgetItem(qt(fs::path(name).filename().string()))}};
        cells.front().second->setToolTip(plainToolTip(qt(name)));
        addCells(cells, predictions, clip, {}, predictions_);
        for (const Predictions& further : predictions.further) {
            addCells(cells, further, clip, qt(further.head + ": "), predictions_);
        }
        predictions_->setColumnCount(static_cast<int>(cells.size()));
        QStringList titles;
        for (const auto& [title, cell] : cells) {
            predictions_->setItem(static_cast<int>(clip), static_cast<int>(titles.size()), cell);
            titles << title;
        }
        if (clip == 0) {
            predictions_->setHorizontalHeaderLabels(titles);
        }
    }
}

} // namespace headroom
