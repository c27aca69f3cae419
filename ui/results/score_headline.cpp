#include "ui/results/score_headline.h"

#include "analysis/chance.h"
#include "analysis/score_sheet.h"
#include "base/text.h"
#include "runs/wording.h"

#include <QGridLayout>
#include <QLabel>

namespace headroom {
namespace {

void showFigure(QLabel* figure, QLabel* caption, const std::string& metric, double value) {
    setTextOrHide(figure, std::isfinite(value) ? qt(formatMetric(metric, value)) : QString());
    caption->setVisible(std::isfinite(value));
}

} // namespace

ScoreHeadline::ScoreHeadline()
    : score_(makeFigure("headline score", 3.2)), title_(makeFigure("headline metric", 1.2)),
      interval_(makeLabel({}, "headline interval")), chance_(makeFigure("headline chance", 1.6)),
      chanceCaption_(makeCaption(tr("chance"))), probe_(makeFigure("headline probe", 1.6)),
      probeCaption_(makeCaption({}, "headline probe caption")) {
    chance_->setToolTip(tr("What the best guess that ignores the audio would score on these clips."));
    probe_->setToolTip(tr("A linear fit to the frozen encoder's features, from which the head started."));
    auto* layout = new QGridLayout(this);
    layout->setContentsMargins(textLines(this, 1), textLines(this, 0.5), textLines(this, 1), textLines(this, 0.5));
    layout->setHorizontalSpacing(textLines(this, 1.6));
    layout->setVerticalSpacing(0);
    layout->addWidget(score_, 0, 0, 2, 1);
    for (int column = 1; const auto& [figure, caption] :
                         {std::pair{title_, interval_}, {chance_, chanceCaption_}, {probe_, probeCaption_}}) {
        figure->setAlignment(Qt::AlignLeft | Qt::AlignBottom);
        caption->setAlignment(Qt::AlignLeft | Qt::AlignTop);
        if (caption != interval_) {
            caption->setWordWrap(false);
            caption->setMinimumWidth(0);
        }
        layout->addWidget(figure, 0, column);
        layout->addWidget(caption, 1, column++);
    }
    layout->setColumnStretch(1, 1);
    hide();
}

void ScoreHeadline::setScore(const ScoreSheet& sheet, const std::string& metric, const QString& whose) {
    metric_ = metric;
    const Estimates& estimates = sheet.estimates;
    const Estimate& estimate = estimates.byMetric.at(metric);
    score_->setText(qt(formatMetric(metric, estimate.mean)));
    title_->setText(qt(metricHeading(metric)));
    QString text = whose + '.';
    if (estimate.low == estimate.high) { // As when every clip is right. That is not certainty.
        text += tr(" It has no interval, as every resample of the %1 scores the same.")
                    .arg(qt(counted(sheet.clips.size(), "clip")));
    } else if (std::isfinite(estimate.low) && std::isfinite(estimate.high)) {
        text += tr(" 95% interval: %1 to %2, over %3.")
                    .arg(qt(formatMetric(metric, estimate.low)), qt(formatMetric(metric, estimate.high)),
                         qt(counted(estimates.units, estimates.bySpeaker ? "speaker" : "clip")));
    }
    if (!estimates.bySpeaker) {
        text += tr(" It says nothing about other speakers.");
    } else if (estimates.units < fewestReliableSpeakers && estimate.low != estimate.high) {
        text += tr(" With so few it is unreliable.");
    }
    interval_->setText(text);
    interval_->setToolTip(plainToolTip(qt(describeResampling(estimates))));
    showFigure(chance_, chanceCaption_, metric, chanceOf(metric, sheet));
    setProbe(notANumber, {});
    show();
}

void ScoreHeadline::setProbe(double score, const QString& remark) {
    showFigure(probe_, probeCaption_, metric_, score);
    probeCaption_->setText(tr("linear probe") + remark);
}

} // namespace headroom
