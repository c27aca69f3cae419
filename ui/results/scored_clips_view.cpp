#include "ui/results/scored_clips_view.h"

#include "base/text.h"
#include "ui/common/text_table_view.h"
#include "ui/common/widgets.h"
#include "ui/data/audio_view.h"
#include "ui/results/differences_view.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QLabel>
#include <QMenu>
#include <QPushButton>
#include <QShortcut>

namespace headroom {
namespace {

constexpr std::size_t mostScoredClips = 500;

/// Each scored clip that the dataset has, by its place in the sheet. A clip that is listed twice counts as the first.
std::map<std::size_t, std::size_t> findScoredClips(const ScoreSheet& sheet, const Dataset& dataset) {
    std::multimap<std::string, std::size_t> places;
    for (std::size_t place = 0; place < sheet.clips.size(); ++place) {
        places.emplace(sheet.clips[place].source.name(), place);
    }
    std::map<std::size_t, std::size_t> ids;
    for (std::size_t id = 0; id < dataset.clips.size(); ++id) {
        for (auto [match, end] = places.equal_range(dataset.clips[id].name()); match != end; ++match) {
            ids.emplace(match->second, id);
        }
    }
    return ids;
}

} // namespace

ScoredClipsView::ScoredClipsView(Workbench& workbench, const QString& prefix)
    : workbench_(workbench), title_(makeHeading({})),
      worst_(makeButton(tr("Highest loss"), prefix + "highest loss", [this] { showWorst(); })),
      relabel_(new QPushButton(tr("Relabel"))), table_(new TextTableView(prefix + "scored clips", tr("Scored clips"))),
      differences_(new DifferencesView(prefix + "differences")),
      audio_(new AudioView(prefix + "scored clip", prefix + "play scored clip")),
      relabelled_(makeLabel({}, prefix + "relabelled clips")), problem_(makeProblemLabel(prefix + "playing problem")) {
    title_->setObjectName(prefix + "scored clips title");
    relabel_->setObjectName(prefix + "relabel scored clip");
    relabel_->setMenu(new QMenu(relabel_));
    auto* top = new QHBoxLayout;
    top->addWidget(title_, 1);
    top->addWidget(worst_);
    top->addWidget(audio_->playButton());
    top->addWidget(relabel_);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(textLines(this, 0.2));
    layout->addLayout(top);
    layout->addWidget(table_, 5);
    layout->addWidget(differences_);
    layout->addWidget(audio_, 4);
    layout->addWidget(relabelled_);
    layout->addWidget(problem_);

    new QShortcut(Qt::Key_Space, table_, audio_, &AudioView::togglePlaying, Qt::WidgetShortcut);
    connect(table_, &QTableWidget::cellActivated, audio_, &AudioView::togglePlaying);
    connect(table_, &QTableWidget::currentCellChanged, this, [this](int row, int /*column*/, int before) {
        if (row != before) {
            showCurrent();
        }
    });
    connect(audio_, &AudioView::stopped, this, [this](const QString& problem) { setTextOrHide(problem_, problem); });
    connect(audio_, &AudioView::drawn, this, [this] {
        if (const QString& problem = audio_->drawing().problem(); !problem.isEmpty()) {
            setTextOrHide(problem_, problem);
        }
    });
    connect(relabel_->menu(), &QMenu::aboutToShow, this, &ScoredClipsView::offerLabels);
    connect(&workbench, &Workbench::dataChanged, this, [this] {
        if (sheet_ && workbench_.data() != data_) {
            matchData();
        }
    });
}

void ScoredClipsView::setModel(int sampleRate, bool isFirstHead) {
    audio_->setModelRate(sampleRate);
    isFirstHead_ = isFirstHead;
}

void ScoredClipsView::setSheet(std::shared_ptr<const ScoreSheet> sheet) {
    sheet_ = std::move(sheet);
    data_.reset();
    idsInData_.clear();
    showWorst();
    matchData();
}

void ScoredClipsView::showCell(const std::string& truth, const std::string& prediction) {
    std::vector<std::size_t> places = sheet_->clipsOfCell(truth, prediction);
    const QString count = qt(counted(places.size(), "clip"));
    QString title = tr("%1 of %2, predicted as %3").arg(count, qt(truth), qt(prediction));
    if (sheet_->wordErrors) {
        title = tr("%1 with %2").arg(count, qt(describeDifferences({{truth, prediction}})));
    }
    showClips(title, std::move(places));
    worst_->show();
}

void ScoredClipsView::showWorst() {
    showClips(qt(describeWorstClips(*sheet_, mostScoredClips)), sheet_->worstClips(mostScoredClips));
    worst_->hide();
}

void ScoredClipsView::showClips(const QString& title, std::vector<std::size_t> places) {
    title_->setText(
        places.size() > mostScoredClips ? tr("%1; the first %2").arg(title, QString::number(mostScoredClips)) : title);
    places_ = std::move(places);
    places_.resize(std::min(places_.size(), mostScoredClips));
    fillTable();
    table_->selectRow(0);
    showCurrent();
}

void ScoredClipsView::fillTable() {
    TextTable table = scoredClipTable(*sheet_, places_);
    for (std::size_t row = 0; row < places_.size(); ++row) {
        const ScoredClip& clip = sheet_->clips[places_[row]];
        table.rows[row].meaning =
            printable(clip.source.name()) +
            (taskInfo(sheet_->task).answer == Answer::Text ? "\n" + clip.truth + "\n" + clip.prediction : "");
        if (const std::string label = newLabelOf(places_[row]); !label.empty()) {
            table.rows[row].cells[2] += " → " + label;
            table.rows[row].strong = true;
        }
    }
    table_->setTable(std::move(table));
}

void ScoredClipsView::showCurrent() {
    const auto place = currentPlace();
    differences_->setVisible(sheet_->wordErrors && place);
    if (sheet_->wordErrors && place) {
        differences_->setAlignment(alignWords(sheet_->clips[*place].truth, sheet_->clips[*place].prediction));
    }
    const auto source = place ? std::optional(sheet_->clips[*place].source) : std::nullopt;
    std::error_code ignored;
    audio_->setSource(source, source && !fs::exists(source->file, ignored) ? workbench_.server() : std::nullopt);
    setTextOrHide(problem_, {});
    refreshRelabelling();
}

void ScoredClipsView::matchData() {
    const auto view = workbench_.data();
    const bool hasLabels = view && !view->dataset.labelColumn.empty() && !sheet_->labels.empty() && isFirstHead_;
    matching_.start({}, [this, view, hasLabels, sheet = sheet_](const Monitor& monitor) {
        monitor.check();
        return [this, view, ids = hasLabels ? findScoredClips(*sheet, view->dataset) : decltype(idsInData_)()] {
            data_ = view;
            idsInData_ = ids;
            fillTable();
            refreshRelabelling();
        };
    });
}

void ScoredClipsView::refreshRelabelling() {
    const auto place = currentPlace();
    const bool isOpen = place && idsInData_.contains(*place);
    relabel_->setVisible(!sheet_->labels.empty() && isFirstHead_);
    relabel_->setEnabled(isOpen);
    relabel_->setToolTip(isOpen ? tr("The new label is stored in the experiment. No file is changed.")
                                : tr("To relabel this clip, open its dataset on the Data page."));
    std::set<std::size_t> changed;
    for (const auto& [own, id] : idsInData_) {
        if (!newLabelOf(own).empty()) {
            changed.insert(id);
        }
    }
    setTextOrHide(relabelled_, changed.empty() ? QString()
                                               : tr("%1 relabelled since these scores. Later scores will say so.")
                                                     .arg(qt(counted(changed.size(), "clip"))));
}

void ScoredClipsView::offerLabels() {
    QMenu* menu = relabel_->menu();
    menu->clear();
    const auto place = currentPlace();
    if (!place || !idsInData_.contains(*place)) {
        return;
    }
    const std::size_t id = idsInData_.at(*place);
    const Clip& clip = data_->dataset.clips[id];
    const auto offer = [&](const QString& text, const std::function<void(Experiment&, const Dataset&)>& change) {
        menu->addAction(QString(text).replace("&", "&&"), this, [this, change, view = data_] {
            workbench_.edit([&](Experiment& changed) { change(changed, view->dataset); });
        });
    };
    if (clip.isRelabelled) {
        offer(tr("Restore its own label"),
              [id](Experiment& changed, const Dataset& dataset) { restoreClips(changed.data.fixes, dataset, {id}); });
        menu->addSeparator();
    }
    QStringList labels = data_->labelChoices();
    const QString predicted = qt(sheet_->clips[*place].prediction);
    labels.removeAll(qt(clip.label));
    std::stable_partition(labels.begin(), labels.end(), [&](const QString& label) { return label == predicted; });
    for (const QString& label : labels.first(std::min<qsizetype>(labels.size(), mostConfusedClasses))) {
        const QString shown = qt(printable(label.toStdString()));
        offer(label == predicted ? tr("%1 (predicted)").arg(shown) : shown,
              [id, label](Experiment& changed, const Dataset& dataset) {
                  applyFix(changed, dataset, relabelling({id}, label.toStdString()));
              });
    }
}

std::optional<std::size_t> ScoredClipsView::currentPlace() const {
    const auto row = static_cast<std::size_t>(table_->currentRow());
    return row < places_.size() ? std::optional(places_[row]) : std::nullopt;
}

std::string ScoredClipsView::newLabelOf(std::size_t place) const {
    const auto found = idsInData_.find(place);
    if (found == idsInData_.end() || !data_->dataset.clips[found->second].isRelabelled) {
        return {};
    }
    const std::string label = printable(data_->dataset.clips[found->second].label);
    return label == sheet_->clips[place].truth ? "" : label;
}

} // namespace headroom
