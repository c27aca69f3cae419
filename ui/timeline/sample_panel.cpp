#include "ui/timeline/sample_panel.h"

#include "base/text.h"
#include "memory/trace/trace_wording.h"
#include "ui/common/text_table_view.h"
#include "ui/state/trace_shelf.h"
#include "ui/timeline/side_plots.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>
#include <QTabWidget>

namespace headroom {

SamplePanel::SamplePanel(TraceShelf& shelf)
    : shelf_(shelf), heading_(makeHeading({})), clips_(makeLabel({}, "clips in flight")), tabs_(new QTabWidget),
      kinds_(new TextTableView("kinds", tr("Live memory by kind"), true)),
      owners_(new TextTableView("owners", tr("Live memory by block"))),
      mark_(
          makeButton({}, "mark",
                     [this] { shelf_.setBaseline(shelf_.baseline() ? std::nullopt : std::optional(shelf_.point())); })),
      since_(makeLabel({}, "since")), summary_(new TextTableView("summary", tr("The allocator's summary"))),
      meaning_(makeLabel(tr("Point at a row for its meaning."), "meaning")), scatter_(new LengthScatter),
      around_(new TextTableView("surroundings", tr("System memory and disk"), true)),
      programs_(makeLabel({}, "programs")), machinePlot_(new MachinePlot), compared_(makeLabel({}, "compared")),
      contrasts_(new TextTableView("comparison", tr("Comparison"))) {
    heading_->setObjectName("sample title");
    tabs_->setObjectName("sample tabs");
    clips_->setAlignment(Qt::AlignTop);
    clips_->setFixedHeight(2 * fontMetrics().lineSpacing());
    meaning_->setAlignment(Qt::AlignTop);
    meaning_->setMinimumHeight(2 * fontMetrics().lineSpacing());
    auto* marking = new QWidget;
    auto* row = new QHBoxLayout(marking);
    row->setContentsMargins({});
    row->addWidget(since_, 1);
    row->addWidget(mark_);
    addTab(tr("Tensors"), {kinds_, owners_}, owners_);
    addTab(tr("Allocator"), {marking, summary_, meaning_}, summary_);
    addTab(tr("Peak vs length"), {scatter_}, scatter_);
    addTab(tr("System"), {around_, programs_, machinePlot_}, machinePlot_);
    addTab(tr("Comparison"), {compared_, contrasts_}, contrasts_);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(heading_);
    layout->addWidget(clips_);
    layout->addWidget(tabs_, 1);

    summary_->setMouseTracking(true);
    const auto explain = [this](int place) {
        if (place >= 0) {
            meaning_->setText(qt(summary_->table().rows[static_cast<std::size_t>(place)].meaning));
        }
    };
    connect(summary_, &QTableWidget::cellEntered, this, explain);
    connect(summary_, &QTableWidget::currentCellChanged, this, explain);
    connect(tabs_, &QTabWidget::currentChanged, this, [this](int tab) {
        if (!shelf_.timeline().isEmpty()) {
            fill(tab);
        }
    });
    connect(scatter_, &LivePlot::picked, this, [this](double seconds, double peak) {
        if (const auto point = scatter_->pointNear(seconds, peak)) {
            shelf_.showStepOf(*point);
        }
    });
}

void SamplePanel::addTab(const QString& title, std::initializer_list<QWidget*> widgets, QWidget* stretching) {
    auto* page = new QWidget;
    auto* layout = new QVBoxLayout(page);
    layout->setContentsMargins(QMargins(1, 1, 1, 1) * textLines(this, 0.3));
    for (QWidget* widget : widgets) {
        layout->addWidget(widget, widget == stretching ? 1 : 0);
    }
    tabs_->addTab(page, title);
}

void SamplePanel::refresh(bool everyTab) {
    const Timeline& timeline = shelf_.timeline();
    const QString which = shelf_.selection() ? QString() : shelf_.isLive() ? tr("Now: ") : tr("The peak: ");
    heading_->setText(which + qt(describePoint(timeline, shelf_.point())));
    const QString clips = qt(describeClips(timeline.detailOf(shelf_.point()).pass));
    const QString all =
        clips.isEmpty() ? timeline.passes().empty() ? qt(timeline.header().title) : tr("No clips are being processed.")
                        : clips;
    clips_->setText(
        fontMetrics().elidedText(all, Qt::ElideRight, std::max(clips_->width(), textLines(this, 25)) * 7 / 4));
    clips_->setToolTip(plainToolTip(all));
    for (int tab = 0; tab < tabs_->count(); ++tab) {
        if (everyTab || tab == tabs_->currentIndex()) {
            fill(tab);
        }
    }
}

void SamplePanel::showComparison() {
    tabs_->setCurrentIndex(Comparison);
}

void SamplePanel::fill(int tab) {
    const Timeline& timeline = shelf_.timeline();
    const auto [sample, pass, programs] = timeline.detailOf(shelf_.point());
    if (tab == Live) {
        kinds_->setTable(kindTable(sample));
        owners_->setTable(ownerTable(timeline, sample));
    } else if (tab == Allocator) {
        const auto& baseline = shelf_.baseline();
        mark_->setText(baseline ? tr("Clear the mark") : tr("Mark this point"));
        const std::size_t point = shelf_.point();
        const auto summaryAt = [&](std::size_t place) { return timeline.detailOf(place).sample.summary; };
        since_->setText(
            baseline ? (*baseline <= point ? tr("From: %1") : tr("To: %1")).arg(qt(describePoint(timeline, *baseline)))
                     : tr("To see a difference, mark one point and click another."));
        summary_->setTable(baseline ? summaryDifferenceTable(summaryAt(std::min(*baseline, point)),
                                                             summaryAt(std::max(*baseline, point)))
                                    : summaryTable(sample.summary));
    } else if (tab == Length) {
        scatter_->setTimeline(timeline, shelf_.point());
    } else if (tab == Machine) {
        around_->setTable(surroundingsTable(sample));
        setTextOrHide(programs_, programs.empty() ? QString() : tr("On the GPU: %1").arg(qt(listed(programs, 6))));
    } else if (const auto other = shelf_.compared()) {
        const Timeline& before = shelf_.timelineAt(*other);
        compared_->setText(QString("%1. %2\n%3. %4")
                               .arg(shelf_.nameOf(*other), qt(before.header().title), shelf_.nameOf(shelf_.shown()),
                                    qt(timeline.header().title)));
        contrasts_->setTable(contrastTable(compareTraces(before, timeline), shelf_.nameOf(*other).toStdString(),
                                           shelf_.nameOf(shelf_.shown()).toStdString()));
    } else {
        compared_->setText(
            tr("Profile, change a setting, and profile again. Then choose the first under \"Compare with\"."));
        contrasts_->setTable({});
    }
}

} // namespace headroom
