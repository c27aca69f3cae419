#include "ui/results/results_page.h"

#include "analysis/cross_validation.h"
#include "analysis/model_search.h"
#include "base/text.h"
#include "experiment/keys.h"
#include "jobs/worker_process.h"
#include "remote/bring.h"
#include "remote/mirror.h"
#include "remote/server_data.h"
#include "runs/run_folder.h"
#include "runs/server_record.h"
#include "runs/stored_model.h"
#include "runs/wording.h"
#include "ui/forms/verdict_box.h"
#include "ui/results/corpus_panel.h"
#include "ui/results/score_headline.h"
#include "ui/results/scores_view.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QFileDialog>
#include <QLabel>
#include <QMenu>
#include <QPushButton>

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

/// The run's settings, less those that were chosen for it, such as its tap: its training speakers will be tested too.
Experiment experimentForFolds(const RunFolder& run) {
    Experiment experiment = run.experiment();
    for (const Choice& choice : choicesOf(run)) {
        setKey(experiment, choice.key, nullptr);
    }
    return experiment;
}

/// Tells how many of the folds have begun, in place of each one's own progress.
Monitor withFoldProgress(const Monitor& monitor, const fs::path& folder) {
    return {[&monitor, folder, watch = Stopwatch()](const Progress&) mutable {
                if (watch.seconds() > 0.5 && isCrossValidation(folder)) {
                    watch.restart();
                    monitor.report({"Cross-validating, fold", std::max<std::int64_t>(std::ssize(foldRunsOf(folder)), 1),
                                    std::ssize(readCrossValidation(folder)["folds"])});
                }
            },
            monitor.stopRequested};
}

} // namespace

ResultsPage::ResultsPage(Workbench& workbench, const RunController& run)
    : workbench_(workbench), run_(run), headline_(new ScoreHeadline), summary_(makeCaption({}, "results")),
      bringButton_(makeButton({}, "bring model", [this] { bringModel(); })),
      foldsButton_(makeButton(tr("Cross-validate"), "cross-validate run", [this] { crossValidate(); })),
      corpusButton_(makeButton(tr("Score another corpus"), "score another corpus", [this] { refreshTools(); })),
      predictButton_(makeButton(tr("Predict for audio files…"), "predict", [] {})), exportButton_(makeExportButton()),
      tuneButton_(makeButton(tr("Fine-tune this encoder"), "fine-tune", [this] { fineTune(); })),
      backButton_(makeButton(tr("Back to the run's scores"), "own scores",
                             [this] {
                                 outcome_.clear();
                                 refresh();
                             })),
      cancelButton_(makeButton(tr("Cancel"), "cancel results", [this] { task_.cancel(); })),
      corpus_(new CorpusPanel([this] { evaluate(); })), status_(makeLabel({}, "results status")),
      problem_(makeProblemLabel("results problem")), scores_(new ScoresView(workbench)) {
    auto* layout = new QVBoxLayout(this);
    layout->addWidget(headline_);
    layout->addWidget(new VerdictBox(workbench, run, "results "));
    layout->addLayout(makeTools());
    layout->addWidget(corpus_);
    layout->addWidget(status_);
    layout->addWidget(problem_);
    layout->addWidget(scores_, 1);

    scores_->leaveHeadlineTo([this](const ScoreSheet& sheet, const std::string& metric, const QString& whose) {
        showHeadline(sheet, metric, whose);
    });
    connect(&run, &RunController::ended, this, &ResultsPage::refresh);
    connect(&run, &RunController::updated, this, &ResultsPage::refreshTools);
    connect(&run, &RunController::rewound, this, [this] {
        outcome_.clear();
        task_.cancel();
        refresh();
    });
    scores_->onHeadChosen([this] {
        shown_ = shown_ == Shown::Corpus ? Shown::Run : shown_;
        headline_->hide();
        refreshHead();
        refreshTools();
    });
    connect(&workbench, &Workbench::dataChanged, this, &ResultsPage::refreshTools);
    connect(&task_, &BackgroundTask::changed, this, &ResultsPage::refreshTools);
    connect(&task_, &BackgroundTask::progressed, this, &ResultsPage::refreshTools);
    refresh();
}

QLayout* ResultsPage::makeTools() {
    foldsButton_->setToolTip(plainToolTip(tr("Trains this run's settings once for each of up to five folds, so that "
                                             "every speaker is scored. The Runs page has more options.")));
    corpusButton_->setCheckable(true);
    predictButton_->setToolTip(tr("Or drop them on the window. The best checkpoint is used."));
    summary_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    auto* tools = new QHBoxLayout;
    for (QPushButton* button : {bringButton_, foldsButton_, corpusButton_, predictButton_, exportButton_, tuneButton_,
                                backButton_, cancelButton_}) {
        tools->addWidget(button);
    }
    tools->addWidget(summary_, 1);
    return tools;
}

bool ResultsPage::isIdle() const {
    const RunHistory& history = run_.history();
    const bool hasModel = history.stepsDone() > 0 || (history.end && history.end->status == RunStatus::Finished);
    return !run_.isActive() && !task_.isBusy() && hasModel;
}

void ResultsPage::onPredictWanted(const std::function<void()>& then) {
    connect(predictButton_, &QPushButton::clicked, this, then);
}

Experiment ResultsPage::settings() const {
    Experiment settings = workbench_.experiment();
    settings.model = {.source = run_.folder()};
    static const TrainSettings defaults; // g++ 12 warns wrongly of a temporary.
    settings.train = defaults;
    return settings;
}

QPushButton* ResultsPage::makeExportButton() {
    auto* button = new QPushButton(tr("Export model"));
    button->setObjectName("export model");
    auto* menu = new QMenu(button);
    const auto offer = [&](const QString& title, const char* ending, ExportFormat format) {
        menu->addAction(title, this, [this, ending, format] {
            exportTo(QFileDialog::getSaveFileName(this, tr("Name a new folder for the model"),
                                                  qt(run_.folder().string()) + ending),
                     format);
        });
    };
    offer(tr("For Transformers…"), "-model", ExportFormat::Transformers);
    offer(tr("As ONNX, to run without Python…"), "-onnx", ExportFormat::Onnx);
    button->setMenu(menu);
    return button;
}

void ResultsPage::exportTo(const QString& folder, ExportFormat format) {
    if (folder.isEmpty() || !isIdle()) {
        return;
    }
    outcome_.clear();
    task_.start(tr("Starting…"), [this, run = run_.folder(), folder, format](const Monitor& monitor) {
        return [this,
                exported = runJob(ExportRequest{.source = run, .folder = pathOf(folder), .format = format}, monitor)] {
            outcome_ = qt(describeExport(exported)) + sentencesOf(exported.notices);
        };
    });
}

void ResultsPage::bringModel() {
    outcome_.clear();
    task_.start(tr("Connecting…"), [this, run = run_.folder()](const Monitor& monitor) {
        const std::int64_t bytes = bringWeights(run, BroughtWeights::Model, monitor);
        return [this, outcome = qt(describeBrought(run, bytes)), lacks = lacksWeights(run)] {
            outcome_ = outcome;
            lacksWeights_ = lacks;
        };
    });
}

void ResultsPage::evaluate() {
    outcome_.clear();
    task_.start(tr("Starting…"), [this, own = settings(), choices = corpus_->choices(),
                                  head = scores_->head()](const Monitor& monitor) {
        const RunFolder run(own.model.source);
        fs::create_directories(run.scores());
        EvaluateRequest request{.settings = own, .table = run.nextEvaluationFile(), .head = head};
        choices(request);
        requireSource(request.settings.data);
        return [this, table = request.table, name = fs::path(request.settings.data.sources.front()).filename(),
                evaluation = runJob(request, monitor)] {
            outcome_ = tr("On %1 clips: %2. Each clip's row is in %3.")
                           .arg(evaluation.scores.clips)
                           .arg(qt(describeScores(evaluation.scores)), qt(table.string()));
            outcome_ += sentencesOf(evaluation.notices);
            if (shown_ == Shown::Folds) {
                refresh(); // The list of heads is to lead back to the run.
            }
            shown_ = Shown::Corpus;
            scores_->setColumns(evaluation.scores);
            scores_->showScoresOf(table, tr("The clips of %1").arg(qt(name.string())), evaluation.caveats);
        };
    });
}

void ResultsPage::crossValidate() {
    outcome_.clear();
    task_.start(tr("Cross-validating…"),
                [this, run = run_.folder(), workspace = workbench_.runsFolder()](const Monitor& monitor) {
                    const Experiment experiment = experimentForFolds(RunFolder::open(run));
                    if (const auto mirror = mirrorRecordOf(run)) {
                        requireDataHere(holderOf(experiment.data, mirror->server));
                    }
                    const fs::path folder = nextNumbered(workspace, run.filename().string() + "-cv");
                    runJob(CrossValidationRequest{experiment, {}, folder}, withFoldProgress(monitor, folder));
                    return [this, folder] {
                        outcome_ = tr("The folds' runs are in %1.").arg(qt(folder.string()));
                        shown_ = Shown::Folds;
                        refreshHead();
                        scores_->showScoresOf(folder);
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
    shown_ = Shown::Run;
    headline_->hide();
    const RunHistory& history = run_.history();
    const RunSummary end = history.end.value_or(RunSummary());
    lacksWeights_ = !run_.host().isEmpty() && lacksWeights(run_.folder());
    if (end.test || end.validation || (history.end && searchOfRun(run_.folder()))) {
        scores_->showScoresOf(run_.folder());
    } else {
        scores_->showNothing(history.end
                                 ? tr("This run has no held-out scores.")
                                 : tr("Scores appear here when a run ends. Earlier runs are on the Runs page."));
    }
    refreshHead();
    refreshTools();
    RunSummary brief = end;
    brief.ranks.clear(); // Their table needs a terminal's font, and the Training page has their lanes.
    summary_->setText(history.end ? qt(describeOutcome(end)) +
                                        (end.validation ? tr(", best at step %1").arg(end.bestStep) : QString())
                                  : QString());
    summary_->setToolTip(history.end ? plainToolTip(qt(describeResults(brief, run_.folder())).trimmed()) : QString());
}

void ResultsPage::showHeadline(const ScoreSheet& sheet, const std::string& metric, const QString& whose) {
    headline_->setScore(sheet, metric, whose);
    const RunSummary end = run_.history().end.value_or(RunSummary());
    if (const Scores* probe = probeScoresOf(run_.history());
        probe != nullptr && end.validation && shown_ == Shown::Run) {
        const std::string score = scores_->head().empty() ? metric : scores_->head() + "." + metric;
        headline_->setProbe(
            probe->of(score),
            end.test ? tr(" on validation, where this has %1").arg(qt(formatMetric(metric, end.validation->of(score))))
                     : QString());
    }
}

void ResultsPage::refreshHead() {
    const RunSummary end = shown_ == Shown::Folds ? RunSummary() : run_.history().end.value_or(RunSummary());
    const Scores scores = end.test.value_or(end.validation.value_or(Scores()));
    const auto scored = std::ranges::find(scores.heads, scores_->head(), &HeadScores::name);
    scores_->setColumns(scored == scores.heads.end() ? scores : scored->scores);
    const auto head = std::ranges::find(end.heads, scores_->head(), &RunHead::name);
    scores_->setTapWeights(head == end.heads.end() ? RunHead{.taps = end.taps, .tapWeights = end.tapWeights} : *head);
}

void ResultsPage::refreshTools() {
    const auto& start = run_.history().start;
    const TaskSettings task = start ? TaskSettings{taskOfHead(*start, scores_->head())} : TaskSettings();
    const bool hasWeights = isIdle() && !lacksWeights_;
    bringButton_->setText(tr("Bring the model from %1").arg(run_.host()));
    bringButton_->setVisible(lacksWeights_);
    bringButton_->setEnabled(isIdle());
    foldsButton_->setEnabled(isIdle());
    for (QPushButton* button : {exportButton_, tuneButton_}) {
        button->setEnabled(hasWeights);
    }
    foldsButton_->setVisible(!start || !searchOfRun(run_.folder())); // Its settings were chosen on every clip.
    corpusButton_->setEnabled(hasWeights || corpusButton_->isChecked());
    corpus_->setVisible(corpusButton_->isChecked());
    corpus_->setTask(task, !scores_->head().empty());
    corpus_->setReady(hasWeights, workbench_.data() && !workbench_.dataHolder());
    tuneButton_->setVisible(task.answer() == Answer::None);
    predictButton_->setVisible(task.answer() != Answer::None);
    predictButton_->setEnabled(hasWeights && task.answer() != Answer::None);
    backButton_->setVisible(shown_ != Shown::Run);
    cancelButton_->setVisible(task_.isBusy());
    setTextOrHide(status_, task_.activity() + outcome_);
    setTextOrHide(problem_, task_.problem());
}

} // namespace headroom
