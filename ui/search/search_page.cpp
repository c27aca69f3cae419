#include "ui/search/search_page.h"

#include "base/text.h"
#include "experiment/keys.h"
#include "jobs/worker_process.h"
#include "runs/event_json.h"
#include "runs/run_folder.h"
#include "runs/wording.h"
#include "ui/common/card.h"
#include "ui/common/text_table_view.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

#include <QGridLayout>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QSpinBox>

namespace headroom {
namespace {

/// Its cells are mostly words.
void alignLeft(QTableWidget& table) {
    for (int column = 0; column < table.columnCount(); ++column) {
        table.horizontalHeaderItem(column)->setTextAlignment(Qt::AlignLeft | Qt::AlignVCenter);
        for (int row = 0; row < table.rowCount(); ++row) {
            table.item(row, column)->setTextAlignment(Qt::AlignLeft | Qt::AlignVCenter);
        }
    }
    table.horizontalHeader()->setMinimumSectionSize(textLines(&table, 8));
    table.horizontalHeader()->setStretchLastSection(true);
}

} // namespace

SearchPage::SearchPage(Workbench& workbench, const RunController& run)
    : workbench_(workbench), run_(run), minutes_(new QSpinBox), encoders_(new QLineEdit),
      start_(makeButton({}, "auto start", [this] { press(); })), progress_(new QProgressBar),
      status_(makeLabel({}, "auto status")), problem_(makeProblemLabel("auto problem")),
      score_(makeFigure("auto score", 3.2)), interval_(makeLabel({}, "auto interval")),
      model_(makeFigure("auto model", 1.1)), method_(makeLabel({}, "auto method")),
      caveats_(makeLabel({}, "auto caveats")), outcome_(makeOutcome()), board_(new QWidget),
      leaderboard_(new TextTableView("leaderboard", tr("Leaderboard"))) {
    auto* board = new QVBoxLayout(board_);
    board->setContentsMargins({});
    board->addWidget(makeHeading(tr("Leaderboard")));
    board->addWidget(leaderboard_, 1);
    QLabel* note = makeCaption(tr("Tries are judged by their loss. Their scores are a little optimistic, as each was "
                                  "the best of its stage. Report the large one."));
    board->addWidget(note);

    auto* layout = new QVBoxLayout(this);
    layout->setSpacing(textLines(this, 0.6));
    layout->addLayout(makeControls());
    layout->addWidget(problem_);
    layout->addWidget(outcome_);
    layout->addWidget(board_, 100);
    layout->addStretch(1);

    connect(&task_, &BackgroundTask::progressed, this, &SearchPage::readRecord);
    connect(&task_, &BackgroundTask::changed, this, &SearchPage::readRecord);
    connect(&workbench, &Workbench::experimentChanged, this, &SearchPage::refresh);
    connect(&run, &RunController::needsDevice, &task_, &BackgroundTask::cancel);
    connect(&run, &RunController::updated, this, [this] { start_->setEnabled(isSearching() || !run_.isOccupied()); });
    refresh();
}

QLayout* SearchPage::makeControls() {
    minutes_->setObjectName("auto minutes");
    minutes_->setRange(1, 100000);
    minutes_->setValue(static_cast<int>(usualSearchMinutes));
    minutes_->setSuffix(tr(" min"));
    encoders_->setObjectName("auto encoders");
    encoders_->setToolTip(tr("Names on huggingface.co or folders, with commas between them, the cheapest first."));
    progress_->setAccessibleName(tr("Progress of the search"));
    progress_->setFixedWidth(textLines(this, 8));
    auto* row = new QHBoxLayout;
    for (const auto& [title, field] :
         {std::pair<QString, QWidget*>(tr("Time allowance"), minutes_), {tr("Encoders"), encoders_}}) {
        auto* label = new QLabel(title);
        label->setBuddy(field);
        field->setAccessibleName(title);
        row->addWidget(label);
        row->addWidget(field, field == encoders_ ? 1 : 0);
    }
    row->addWidget(start_);
    auto* state = new QHBoxLayout;
    state->addWidget(progress_);
    state->addWidget(status_, 1);
    auto* both = new QVBoxLayout;
    both->addLayout(row);
    both->addLayout(state);
    return both;
}

QWidget* SearchPage::makeOutcome() {
    interval_->setWordWrap(false);
    model_->setWordWrap(true);
    setTextInk(caveats_, Ink::Orange);
    auto* buttons = new QHBoxLayout;
    buttons->addWidget(
        makeButton(tr("Show its results"), "auto results", [this] { emit resultsWanted(modelFolder()); }));
    buttons->addWidget(
        makeButton(tr("Edit its settings"), "auto settings", [this] { emit settingsWanted(modelFolder()); }));
    buttons->addStretch(1);
    auto* left = new QVBoxLayout;
    left->addWidget(score_);
    left->addWidget(interval_);
    left->addStretch(1);
    auto* right = new QVBoxLayout;
    for (QLabel* label : {model_, method_, caveats_}) {
        right->addWidget(label);
    }
    right->addLayout(buttons);
    auto* outcome = new Card;
    auto* layout = new QHBoxLayout(outcome);
    layout->setContentsMargins(textLines(this, 1), textLines(this, 0.6), textLines(this, 1), textLines(this, 0.6));
    layout->setSpacing(textLines(this, 2));
    layout->addLayout(left);
    layout->addLayout(right, 1);
    right->setSpacing(textLines(this, 0.3));
    left->setSpacing(0);
    return outcome;
}

bool SearchPage::goesOn() const {
    return !record_.is_null() && searched_ == workbench_.experiment();
}

std::filesystem::path SearchPage::modelFolder() const {
    return record_.is_object() && record_["model"].is_string() ? folder_ / record_["model"].get<std::string>()
                                                               : fs::path();
}

void SearchPage::open(const std::filesystem::path& folder) {
    task_.cancel();
    task_.runHere([&] {
        const SearchDesign design = searchDesignOf(readModelSearch(folder));
        minutes_->setValue(static_cast<int>(design.minutes));
        encoders_->setText(qt(listed(design.encoders, design.encoders.size())));
        folder_ = folder;
        searched_ = workbench_.experiment();
        record_ = nullptr;
    });
    readRecord();
}

void SearchPage::press() {
    if (isSearching()) {
        task_.cancel();
        return;
    }
    if (!goesOn()) {
        searched_ = workbench_.experiment();
        folder_ = nextNumbered(workbench_.runsFolder(), "auto");
        record_ = nullptr;
    }
    const SearchDesign design{static_cast<double>(minutes_->value()), splitList(encoders_->text().toStdString())};
    task_.start(tr("Starting…"),
                workbench_.withDataHere([request = SearchRequest{searched_, design, folder_}](const Monitor& monitor) {
                    runJob(request, monitor);
                    return [] {};
                }));
}

void SearchPage::readRecord() {
    std::error_code absent;
    const auto written = fs::last_write_time(folder_ / modelSearchName, absent);
    if (!folder_.empty() && !absent && (written != written_ || record_.is_null() || !isSearching())) {
        const fs::path former = modelFolder();
        try {
            record_ = readModelSearch(folder_);
            leaderboard_->setTable(withRemarks(leaderboardOf(record_), "Outcome"));
            written_ = written;
            alignLeft(*leaderboard_);
        } catch (const std::exception&) { // The search itself says what is wrong with its folder.
            record_ = nullptr;
        }
        if (!former.empty() && !modelFolder().empty() && former != modelFolder()) {
            emit modelReplaced(former, modelFolder());
        }
    }
    refresh();
}

void SearchPage::refresh() {
    const Experiment& experiment = workbench_.experiment();
    const bool finished = goesOn() && record_["status"] == statusName(RunStatus::Finished);
    start_->setText(isSearching() ? tr("Stop") : (goesOn() ? tr("Search on") : tr("Find the best model")));
    minutes_->setEnabled(!isSearching());
    encoders_->setEnabled(!isSearching());
    encoders_->setPlaceholderText(
        qt(experiment.model.source.empty() ? listed(usualEncoders(), 9) : experiment.model.source));
    constexpr int resolution = 1000;
    progress_->setVisible(isSearching());
    progress_->setMaximum(task_.shareDone() ? resolution : 0);
    progress_->setValue(static_cast<int>(resolution * task_.shareDone().value_or(0)));
    QString state = tr("It tries encoders, their layers, pooling, trimming and regularisation, and then tuning, the "
                       "cheapest first. An encoder that is not yet on this machine is downloaded.");
    if (goesOn()) {
        state = finished ? tr("Finished, in %1. With more time, it can try what it skipped.") : tr("Stopped, in %1.");
        state = state.arg(qt(folder_.string()));
    }
    status_->setText(isSearching() ? task_.activity() : state);
    setTextOrHide(problem_, task_.problem());
    board_->setVisible(!record_.is_null() && !record_["leaderboard"].empty());
    const auto score = modelFolder().empty() ? std::nullopt : searchScoreOf(record_);
    outcome_->setVisible(score.has_value());
    if (score) {
        const std::string metric = record_["metric"];
        score_->setText(qt(formatMetric(metric, score->mean)));
        interval_->setText(tr("%1\n95% interval: %2 to %3")
                               .arg(qt(metricInfo(metric).title), qt(formatMetric(metric, score->low)),
                                    qt(formatMetric(metric, score->high))));
        model_->setText(qt(describeSearchModel(record_)));
        method_->setText(qt(describeSearchScore(record_)));
        setTextOrHide(caveats_, qt(trim(describeCaveats(caveatsFromJson(record_["caveats"])))));
    }
}

} // namespace headroom
