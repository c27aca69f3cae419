#include "ui/training/rank_lanes.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "runs/wording.h"
#include "ui/charts/live_plot.h"

#include <QGridLayout>
#include <QLabel>

namespace headroom {

RankLanes::RankLanes(const RunHistory& history) : history_(history) {
    setObjectName("lanes");
    setAccessibleName(tr("Devices of the run"));
    setWidgetResizable(true);
    setFrameShape(NoFrame);
}

void RankLanes::clear() {
    lanes_.clear();
    stepsDrawn_ = 0;
    pickedStep_.reset();
    setWidget(new QWidget);
}

void RankLanes::addLanes(const std::vector<RankStart>& ranks) {
    clear();
    auto* grid = new QGridLayout(widget());
    grid->setColumnStretch(0, 2);
    grid->setColumnStretch(1, 3);
    for (int row = 0; row < std::ssize(ranks); ++row) {
        const QString name = QString("lane %1").arg(row);
        auto* plot = new LivePlot(name, tr("Peak tensor memory, MiB"));
        const Lane& lane =
            lanes_.emplace_back(Lane{makeLabel({}, name + " figures"), makeLabel({}, name + " clips"), plot,
                                     plot->addSeries(tr("step peak"), Ink::Blue, LivePlot::Style::Line),
                                     plot->addSeries(tr("forecast"), Ink::Grey, LivePlot::Style::Dashed),
                                     plot->addSeries(tr("budget"), Ink::Red, LivePlot::Style::Dashed)});
        plot->tickWholeNumbers();
        plot->setAlwaysFromZero();
        plot->setMinimumHeight(textLines(this, 7));
        connect(plot, &LivePlot::picked, this, [this](double step) {
            pickedStep_ = step < static_cast<double>(history_.stepsDone())
                              ? std::optional(std::max<std::int64_t>(std::llround(step), 1))
                              : std::nullopt;
            extend();
        });
        setTextInk(lane.clips, Ink::Grey);
        lane.clips->setAlignment(Qt::AlignTop);
        lane.clips->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
        const RankStart& rank = ranks[row];
        auto* words = new QVBoxLayout;
        words->addWidget(makeHeading(
            qt(fmt::format("Rank {}: {}{}", row, rank.device.device, rank.blocks.empty() ? "" : ", " + rank.blocks))));
        words->itemAt(0)->widget()->setToolTip(
            plainToolTip(qt(rank.device.name + " on " + rank.device.host.value_or(""))));
        words->addWidget(lane.figures);
        words->addWidget(lane.clips, 1);
        grid->addLayout(words, row, 0);
        grid->addWidget(plot, row, 1);
        grid->setRowStretch(row, 1);
    }
}

void RankLanes::extend() {
    if (!history_.start) {
        return;
    }
    const StartEvent& start = *history_.start;
    if (lanes_.size() != start.ranks.size()) {
        addLanes(start.ranks);
    }
    for (; stepsDrawn_ < history_.steps.size(); ++stepsDrawn_) {
        const StepEvent& step = history_.steps[stepsDrawn_];
        // The steps before a resume may have been on other devices.
        for (std::size_t rank = 0; step.step > start.step && rank < std::min(lanes_.size(), step.ranks.size());
             ++rank) {
            const RankEffort& effort = step.ranks[rank].effort;
            lanes_[rank].peak->addData(static_cast<double>(step.step),
                                       static_cast<double>(effort.peakBytes) / mebibyte);
            lanes_[rank].total.add(effort);
        }
    }
    for (std::size_t rank = 0; rank < lanes_.size(); ++rank) {
        const Lane& lane = lanes_[rank];
        const auto level = [&](QCPGraph* graph, std::int64_t bytes) {
            graph->setData({0, static_cast<double>(start.totalSteps)},
                           QVector<double>(2, static_cast<double>(bytes) / mebibyte));
        };
        level(lane.forecast, start.ranks[rank].plannedPeakBytes);
        if (const std::int64_t budget = start.ranks[rank].device.budgetBytes; budget < 3 * lane.total.peakBytes) {
            level(lane.budget, budget);
        }
        lane.plot->setWholeRange(static_cast<double>(std::min(start.totalSteps, history_.stepsDone() * 5 / 4 + 10)));
        lane.plot->setCursorAt(pickedStep_ ? static_cast<double>(*pickedStep_) : notANumber);
        lane.plot->redraw();
        describe(rank);
    }
}

void RankLanes::describe(std::size_t rank) {
    const Lane& lane = lanes_[rank];
    const auto step =
        std::ranges::lower_bound(history_.steps, pickedStep_.value_or(history_.stepsDone()), {}, &StepEvent::step);
    if (step == history_.steps.end() || rank >= step->ranks.size()) {
        lane.clips->clear();
        return;
    }
    lane.figures->setText(qt(fmt::format(
        "{} of {}. {:.1f} s of audio per second; waiting for other ranks {} of the time.",
        formatBytes(lane.total.peakBytes), formatBytes(history_.start.value().ranks[rank].device.budgetBytes),
        throughputOf(lane.total), formatPercent(waitingShareOf(lane.total)))));
    const std::vector<std::string>& clips = step->ranks[rank].clips;
    const bool isLaterStage = rank > 0 && !history_.start.value().ranks[rank].blocks.empty();
    const std::string clipNames = isLaterStage    ? "the clips of rank 0"
                                  : clips.empty() ? "no clips"
                                                  : printable(listed(clips, clips.size()));
    lane.clips->setText(qt(fmt::format("Step {}: {}", step->step, clipNames)));
    lane.clips->setToolTip(plainToolTip(lane.clips->text()));
}

} // namespace headroom
