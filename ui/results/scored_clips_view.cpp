#include "ui/results/scored_clips_view.h"

#include "base/text.h"
#include "ui/common/text_table_view.h"
#include "ui/common/widgets.h"
#include "ui/data/player.h"
#include "ui/results/differences_view.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>
#include <QShortcut>

namespace headroom {
namespace {

constexpr std::size_t mostScoredClips = 500;

} // namespace

ScoredClipsView::ScoredClipsView(const QString& prefix)
    : player_(new Player), title_(makeHeading({})),
      worst_(makeButton(tr("Highest loss"), prefix + "highest loss", [this] { showWorst(); })),
      play_(makeButton(tr("Play"), prefix + "play scored clip",
                       [this] { player_->isPlaying() ? player_->stop() : play(); })),
      table_(new TextTableView(prefix + "scored clips", tr("Scored clips"))),
      differences_(new DifferencesView(prefix + "differences")),
      problem_(makeProblemLabel(prefix + "playing problem")) {
    player_->setParent(this);
    player_->setObjectName(prefix + "scored clip player");
    title_->setObjectName(prefix + "scored clips title");
    play_->setToolTip(tr("Or double-click a clip, or press Space."));
    auto* top = new QHBoxLayout;
    top->addWidget(title_, 1);
    top->addWidget(worst_);
    top->addWidget(play_);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->addLayout(top);
    layout->addWidget(table_, 1);
    layout->addWidget(differences_);
    layout->addWidget(problem_);

    auto* space = new QShortcut(Qt::Key_Space, table_);
    space->setContext(Qt::WidgetShortcut);
    connect(space, &QShortcut::activated, play_, &QPushButton::click);
    connect(table_, &QTableWidget::cellActivated, this, &ScoredClipsView::play);
    connect(table_, &QTableWidget::currentCellChanged, this, &ScoredClipsView::showDifferences);
    connect(player_, &Player::stopped, this, [this](const QString& problem) {
        play_->setText(tr("Play"));
        setTextOrHide(problem_, problem);
    });
}

void ScoredClipsView::setSheet(std::shared_ptr<const ScoreSheet> sheet) {
    sheet_ = std::move(sheet);
    showWorst();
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
    showClips(tr("Highest loss first: likely labelling errors"), sheet_->worstClips(mostScoredClips));
    worst_->hide();
}

void ScoredClipsView::showClips(const QString& title, std::vector<std::size_t> places) {
    player_->stop();
    title_->setText(
        places.size() > mostScoredClips ? tr("%1; the first %2").arg(title, QString::number(mostScoredClips)) : title);
    places_ = std::move(places);
    places_.resize(std::min(places_.size(), mostScoredClips));
    TextTable table = scoredClipTable(*sheet_, places_);
    for (std::size_t row = 0; row < places_.size(); ++row) {
        const ScoredClip& clip = sheet_->clips[places_[row]];
        table.rows[row].meaning =
            printable(clip.source.name()) +
            (taskInfo(sheet_->task).answer == Answer::Text ? "\n" + clip.truth + "\n" + clip.prediction : "");
    }
    table_->setTable(std::move(table));
    table_->selectRow(0);
    showDifferences();
    play_->setEnabled(!places_.empty());
    setTextOrHide(problem_, {});
}

void ScoredClipsView::showDifferences() {
    const auto row = static_cast<std::size_t>(table_->currentRow());
    const bool shows = sheet_->wordErrors && row < places_.size();
    differences_->setVisible(shows);
    if (shows) {
        const ScoredClip& clip = sheet_->clips[places_[row]];
        differences_->setAlignment(alignWords(clip.truth, clip.prediction));
    }
}

void ScoredClipsView::play() {
    if (const int row = table_->currentRow(); row >= 0) {
        play_->setText(tr("Stop"));
        setTextOrHide(problem_, {});
        player_->play(sheet_->clips[places_[static_cast<std::size_t>(row)]].source, 0);
    }
}

} // namespace headroom
