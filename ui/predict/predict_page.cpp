#include "ui/predict/predict_page.h"

#include "base/paths.h"
#include "base/text.h"
#include "experiment/keys.h"
#include "jobs/worker_process.h"
#include "predict/prediction_file.h"
#include "runs/output.h"
#include "ui/common/card.h"
#include "ui/data/audio_view.h"
#include "ui/data/clip_plot.h"
#include "ui/predict/calibration_panel.h"
#include "ui/predict/predict_form.h"
#include "ui/predict/prediction_model.h"
#include "ui/predict/score_lane.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

namespace headroom {
namespace {

QString remarksOf(const std::vector<Notice>& notices) {
    std::vector<std::string> messages;
    std::ranges::transform(notices, std::back_inserter(messages), &Notice::message);
    constexpr std::size_t mostShown = 3;
    QString text;
    for (std::size_t place = 0; place < std::min(messages.size(), mostShown); ++place) {
        text += '\n' + qt(printable(messages[place]));
    }
    return messages.size() > mostShown ? text + QObject::tr("\nAnd %1 more.").arg(messages.size() - mostShown) : text;
}

/// Empty unless it has a model that predicts.
QString predictingRunOf(const RunController& run) {
    const RunHistory& history = run.history();
    const bool hasModel = history.stepsDone() > 0 || (history.end && history.end->status == RunStatus::Finished);
    return hasModel && history.start && taskInfo(history.start->task).answer != Answer::None ? qt(run.folder().string())
                                                                                             : QString();
}

} // namespace

PredictPage::PredictPage(const Workbench& workbench, const RunController& run)
    : workbench_(workbench), run_(run), form_(new PredictForm),
      againButton_(makeButton(tr("Predict again"), "predict again", [this] { predict(paths_); })),
      stopButton_(makeButton(tr("Stop predicting"), "stop predicting", [this] { task_.cancel(); })),
      saveButton_(makeButton(tr("Save as…"), "save predictions", [this] { chooseTarget(); })),
      status_(makeLabel({}, "predictions status")), problem_(makeProblemLabel("predictions problem")),
      hint_(makeCaption({}, "predictions hint")), table_(new QTableView), model_(new PredictionModel(table_)),
      calibration_(new CalibrationPanel), side_(makeSidePanel(calibration_)),
      audio_(new AudioView("predicted", "play predicted")), lane_(new ScoreLane(audio_->plot(), *model_)) {
    hint_->setAlignment(Qt::AlignCenter);
    auto* layout = new QVBoxLayout(this);
    layout->addWidget(form_);
    layout->addLayout(makeTools());
    layout->addWidget(problem_);
    layout->addWidget(hint_, 1);
    layout->addWidget(body_ = makeBody(), 1);

    model_->setUnsureBelow(calibration_->unsureBelow());
    collector_.setInterval(100);
    connect(&collector_, &QTimer::timeout, this, &PredictPage::takeParts);
    connect(calibration_, &CalibrationPanel::thresholdChanged, this, [this] {
        model_->setUnsureBelow(calibration_->unsureBelow());
        audio_->plot().replot(QCustomPlot::rpQueuedReplot);
    });
    connect(table_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, &PredictPage::showRow);
    connect(table_, &QTableView::doubleClicked, this, &PredictPage::playRow);
    new QShortcut(
        Qt::Key_Space, table_, [this] { audio_->togglePlaying(); }, Qt::WidgetShortcut);
    connect(&audio_->plot(), &ClipPlot::picked, this, &PredictPage::pickRow);
    connect(audio_, &AudioView::stopped, this, [this](const QString& problem) {
        soundProblem_ = problem;
        refresh();
    });
    connect(form_, &PredictForm::changed, this, &PredictPage::refresh);
    connect(&run, &RunController::needsDevice, &task_, &BackgroundTask::cancel);
    for (const auto signal : {&RunController::updated, &RunController::rewound, &RunController::ended}) {
        connect(&run, signal, this, &PredictPage::refresh);
    }
    connect(&task_, &BackgroundTask::changed, this, &PredictPage::takeParts);
    connect(&task_, &BackgroundTask::progressed, this, &PredictPage::refresh);
    connect(&saving_, &BackgroundTask::changed, this, &PredictPage::refresh);
    refresh();
}

QLayout* PredictPage::makeTools() {
    auto* tools = new QHBoxLayout;
    const auto chooseFolder = [this] {
        predict(QStringList(QFileDialog::getExistingDirectory(this, tr("Predict"))).filter(QRegularExpression(".")));
    };
    const auto chooseTable = [this] {
        predict(QFileDialog::getOpenFileNames(this, tr("Predict"), {},
                                              tr("Tables (*.csv *.tsv *.jsonl *.json *.xlsx *.txt);;All files (*)")));
    };
    for (QPushButton* button : {makeButton(tr("Audio files…"), "predict files", [this] { chooseFiles(); }),
                                makeButton(tr("Folder…"), "predict folder", chooseFolder),
                                makeButton(tr("Table…"), "predict table", chooseTable), againButton_, stopButton_,
                                saveButton_, audio_->playButton()}) {
        tools->addWidget(button, 0, Qt::AlignTop);
    }
    saveButton_->setToolTip(plainToolTip(tr("As a table, or for Praat, ELAN, Audacity or a video player.")));
    status_->setMinimumHeight(saveButton_->sizeHint().height());
    tools->addWidget(status_, 1);
    return tools;
}

QWidget* PredictPage::makeBody() {
    table_->setObjectName("predictions");
    table_->setAccessibleName(tr("Predictions"));
    table_->setModel(model_);
    table_->setWordWrap(false);
    table_->setSelectionBehavior(QAbstractItemView::SelectRows);
    table_->verticalHeader()->hide();
    table_->verticalHeader()->setDefaultSectionSize(textLines(this, 1.5));
    table_->horizontalHeader()->setMinimumSectionSize(textLines(this, 3.5));
    auto* rows = new QSplitter(Qt::Vertical);
    rows->setChildrenCollapsible(false);
    rows->addWidget(audio_);
    rows->addWidget(table_);
    rows->setSizes({1000, 1000});
    auto* body = new QWidget;
    auto* sides = new QHBoxLayout(body);
    sides->setContentsMargins({});
    sides->addWidget(rows, 1);
    sides->addWidget(side_);
    side_->setFixedWidth(textLines(this, 20));
    return body;
}

bool PredictPage::hasModel() const {
    return !form_->model().empty();
}

void PredictPage::setModel(const QString& source) {
    form_->setModel(source);
}

void PredictPage::chooseFiles() {
    predict(QFileDialog::getOpenFileNames(this, tr("Predict"), {}, audioFileFilter()));
}

void PredictPage::predict(const QStringList& paths) {
    if (paths.isEmpty()) {
        return;
    }
    paths_ = paths;
    if (!hasModel()) {
        outcome_ = tr("Name a model, and press Predict again.");
        refresh();
        return;
    }
    PredictRequest request;
    request.timeline = form_->timeline();
    request.settings.device = workbench_.experiment().device;
    request.settings.memory = workbench_.experiment().memory;
    std::ranges::transform(paths, std::back_inserter(request.audio), &QString::toStdString);
    outcome_.clear();
    areRowsCurrent_ = false;
    inbox_ = std::make_shared<Inbox>(); // Work that was cancelled keeps the old one.
    source_ = form_->model();
    task_.start(tr("Starting…"), [this, request, source = source_, inbox = inbox_](const Monitor& monitor) mutable {
        setKey(request.settings, "model.source", source);
        const auto notices = runJob(request, monitor, [&inbox](const PredictionPart& part) {
            const std::scoped_lock lock(inbox->mutex);
            inbox->parts.push_back(part);
        });
        return [this, notices] {
            takeParts();
            isComplete_ = true;
            remarks_ += remarksOf(notices);
        };
    });
    collector_.start();
}

void PredictPage::takeParts() {
    std::unique_lock lock(inbox_->mutex);
    std::vector<PredictionPart> parts = std::exchange(inbox_->parts, {});
    lock.unlock();
    const bool startsAfresh = !parts.empty() && std::holds_alternative<PredictionHeader>(parts.front());
    const bool grows = !parts.empty();
    model_->add(std::move(parts));
    outcome_ = grows ? QString() : outcome_;
    if (startsAfresh) {
        showHeader();
    }
    if (const QModelIndex current = table_->currentIndex(); grows && current.isValid()) {
        lane_->showRow(current.row());
    } else if (grows && !model_->rows().empty()) {
        fitColumns();
        const QScopedValueRollback quiet(isPicking_, true);
        table_->setCurrentIndex(model_->index(0, 0));
    }
    if (!task_.isBusy()) {
        collector_.stop();
    }
    refresh();
}

void PredictPage::fitColumns() {
    table_->resizeColumnsToContents();
    for (int column = 0; column < model_->columnCount({}); ++column) { // Later rows may need more than the first.
        const int wanted =
            std::max(table_->columnWidth(column) + textLines(this, 0.7), textLines(this, model_->leastWidthOf(column)));
        table_->setColumnWidth(column, std::min(wanted, textLines(this, 50)));
    }
}

void PredictPage::showHeader() {
    const std::vector<PredictedHead>& heads = model_->header().heads;
    const auto head = std::ranges::find_if(heads, &PredictedHead::givesProbabilities);
    side_->setVisible(head != heads.end());
    if (head != heads.end()) {
        calibration_->showModel(source_, head == heads.begin() ? "" : head->name, head->temperature);
    }
    isComplete_ = false;
    areRowsCurrent_ = true;
    firstPath_ = paths_.first();
    remarks_ = remarksOf(model_->header().notices);
    shownClip_.reset();
    audio_->setSource({});
    lane_->showRow({});
}

void PredictPage::showRow() {
    if (!table_->currentIndex().isValid()) {
        return;
    }
    const auto place = static_cast<std::size_t>(table_->currentIndex().row());
    const PredictionRow& row = model_->rows()[place];
    if (std::exchange(shownClip_, row.clip) != row.clip) {
        audio_->setSource(row.source);
    }
    lane_->showRow(place);
    if (!isPicking_) {
        audio_->goTo(row.span.start - row.clipSpan.start, row.span.end - row.clipSpan.start);
    }
}

void PredictPage::playRow() {
    showRow();
    if (!audio_->isPlaying()) {
        audio_->togglePlaying();
    }
}

void PredictPage::pickRow(double seconds) {
    if (!table_->currentIndex().isValid()) {
        return;
    }
    auto [row, end] = model_->rowsOfClip(static_cast<std::size_t>(table_->currentIndex().row()));
    const std::vector<PredictionRow>& rows = model_->rows();
    while (row + 1 < end && rows[row + 1].span.start - rows[row].clipSpan.start <= seconds) {
        ++row;
    }
    const QScopedValueRollback quiet(isPicking_, true);
    table_->setCurrentIndex(model_->index(static_cast<int>(row), 0));
}

void PredictPage::chooseTarget() {
    const std::vector<PredictedRecording>& recordings = model_->header().recordings;
    QStringList filters;
    for (const PredictionFormat& format : predictionFormats()) {
        filters << QString("%1 (*%2)").arg(qt(format.title), qt(format.extension));
    }
    const QFileInfo first(firstPath_);
    QFileDialog dialog(this, tr("Save the predictions"), first.absolutePath(), filters.join(";;"));
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    const auto suggest = [&](const QString& filter) {
        const PredictionFormat& format = predictionFormats().at(static_cast<std::size_t>(filters.indexOf(filter)));
        const QString stem = qt(recordings.size() > 1 ? recordingPlaceholder : stemOf(recordings.front().path));
        dialog.setDefaultSuffix(qt(format.extension));
        dialog.selectFile((format.isAnnotation ? stem : first.completeBaseName() + "-predictions") +
                          qt(format.extension));
    };
    connect(&dialog, &QFileDialog::filterSelected, this, suggest);
    suggest(filters.first());
    if (dialog.exec() == QDialog::Accepted) {
        save(dialog.selectedFiles().first());
    }
}

void PredictPage::save(const QString& file) {
    outcome_.clear();
    saving_.start(tr("Saving…"), [this, file, header = model_->header(), rows = model_->rows(),
                                  threshold = model_->unsureBelow(), isComplete = isComplete_](const Monitor&) {
        // The dialog has asked about the file that it names, but not about those that a pattern stands for.
        const auto output = PredictionFile::open(pathOf(file), !file.contains(qt(recordingPlaceholder)), threshold);
        output->add(header);
        std::ranges::for_each(rows, [&](const PredictionRow& row) { output->add(row); });
        return [this, count = rows.size(), written = output->finish(isComplete)] {
            outcome_ = tr("Saved %1 to %2.").arg(qt(counted(count, "row")), qt(listed(written, 2)));
        };
    });
}

void PredictPage::refresh() {
    form_->setOpenRun(predictingRunOf(run_));
    const std::vector<PredictionRow>& rows = model_->rows();
    againButton_->setVisible(!task_.isBusy() && !paths_.isEmpty());
    againButton_->setEnabled(hasModel());
    stopButton_->setVisible(task_.isBusy());
    saveButton_->setEnabled(!rows.empty());
    body_->setHidden(rows.empty());
    hint_->setVisible(rows.empty());
    hint_->setText(
        task_.isBusy() ? tr("The answers appear here as they come.")
        : hasModel()
            ? tr("Drop audio files, a folder or a table here.")
            : tr("Train or open a run, or name a model above. Then drop audio files, a folder or a table here."));
    const QString count =
        rows.empty() ? QString()
                     : (!areRowsCurrent_ ? tr("%1 from before.") : (isComplete_ ? tr("%1.") : tr("Stopped after %1.")))
                           .arg(qt(counted(rows.size(), "row")));
    const QString state = task_.isBusy() ? task_.activity() : count;
    status_->setText(((outcome_.isEmpty() ? state : outcome_) + remarks_).trimmed());
    setTextOrHide(problem_, QStringList({task_.problem(), saving_.problem(), soundProblem_}).join(' ').trimmed());
}

} // namespace headroom
