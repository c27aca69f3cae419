#include "ui/predict/score_lane.h"

#include "base/text.h"
#include "ui/common/widgets.h"
#include "ui/data/clip_plot.h"
#include "ui/predict/prediction_model.h"

namespace headroom {

ScoreLane::ScoreLane(ClipPlot& plot, const PredictionModel& model)
    : QCPLayerable(&plot, "main"), plot_(plot), model_(model), area_(plot.addLane()) {
    area_->axis(QCPAxis::atLeft)->setRangeReversed(true);
    area_->axis(QCPAxis::atLeft)->setTickLength(0);
    showRow({});
}

std::span<const PredictionRow> ScoreLane::rows() const {
    if (!row_ || *row_ >= model_.rows().size()) {
        return {};
    }
    const auto [first, end] = model_.rowsOfClip(*row_);
    return std::span(model_.rows()).subspan(first, end - first);
}

void ScoreLane::addStrips(std::size_t head, QCPAxisTickerText& names) {
    constexpr std::size_t mostStrips = 8;
    const PredictedHead& own = model_.header().heads[head];
    std::vector<Strip> strips;
    for (std::size_t score = 0; score < own.labels.size(); ++score) {
        const double first = rows().front().heads[head].value(score);
        Strip& strip = strips.emplace_back(Strip{head, score, {first, first}});
        for (const PredictionRow& row : rows()) {
            strip.range.expand(row.heads[head].value(score));
        }
    }
    if (strips.size() > mostStrips) { // Those that get highest somewhere in the clip.
        std::ranges::stable_sort(strips, std::greater(), [](const Strip& strip) { return strip.range.upper; });
        strips.resize(mostStrips);
    }
    if (own.answer() == Answer::Text) {
        strips.push_back({head});
    }
    for (const Strip& strip : strips) {
        const QString name = own.answer() == Answer::Text        ? QObject::tr("words")
                             : own.answer() == Answer::Embedding ? QObject::tr("similarity")
                                                                 : qt(printable(own.labels[strip.score]));
        names.addTick(static_cast<double>(strips_.size()) + 0.5,
                      plot_.fontMetrics().elidedText(name, Qt::ElideRight, textLines(&plot_, 8)));
        strips_.push_back(strip);
    }
}

void ScoreLane::showRow(std::optional<std::size_t> row) {
    row_ = row;
    strips_.clear();
    auto names = QSharedPointer<QCPAxisTickerText>::create();
    for (std::size_t head = 0; !rows().empty() && head < model_.header().heads.size(); ++head) {
        addStrips(head, *names);
    }
    const auto count = static_cast<double>(std::max<std::size_t>(strips_.size(), 1));
    const int height = textLines(&plot_, std::min(std::max(1.05 * count, 2.0), 12.0));
    area_->axis(QCPAxis::atLeft)->setTicker(names);
    area_->axis(QCPAxis::atLeft)->setRange(0, count);
    area_->setMinimumSize(1, height);
    area_->setMaximumSize(QWIDGETSIZE_MAX, height);
    plot_.setMinimumHeight(height + textLines(&plot_, 8));
    plot_.replot(QCustomPlot::rpQueuedReplot);
}

QRectF ScoreLane::boxOf(const PredictionRow& row, TimeSpan span, std::size_t strip) const {
    const QCPAxis& time = *area_->axis(QCPAxis::atBottom);
    const double left = time.coordToPixel(span.start - row.clipSpan.start);
    const double height = area_->height() / static_cast<double>(strips_.size());
    return {left, area_->top() + height * static_cast<double>(strip),
            std::max(time.coordToPixel(span.end - row.clipSpan.start) - left, 1.0), height - 1};
}

void ScoreLane::drawCell(QCPPainter& painter, const PredictionRow& row, std::size_t strip) const {
    const Strip& own = strips_[strip];
    const Prediction& prediction = row.heads[own.head];
    for (const TimedText& word : prediction.words) {
        const QRectF box = boxOf(row, word.span, strip);
        painter.fillRect(box, shadeOf(0.5, &plot_));
        if (const QString text = qt(word.text); box.width() > 0.8 * painter.fontMetrics().horizontalAdvance(text)) {
            painter.drawText(box, Qt::AlignCenter | Qt::TextDontClip, text);
        }
    }
    if (prediction.scores.empty()) {
        return;
    }
    // A probability fills its strip from 0 to 1, and a number from its least value in the clip to its greatest.
    const double value = prediction.value(own.score);
    const double share = prediction.confidence  ? value
                         : own.range.size() > 0 ? 0.1 + 0.9 * (value - own.range.lower) / own.range.size()
                                                : 0.5;
    QRectF bar = boxOf(row, row.span, strip);
    painter.fillRect(bar, shadeOf(0.2, &plot_, Ink::Grey));
    bar.setTop(bar.bottom() - share * bar.height());
    painter.fillRect(bar, inkColor(prediction.isUnsure(model_.unsureBelow()) ? Ink::Orange : Ink::Blue, &plot_));
}

void ScoreLane::draw(QCPPainter* painter) {
    const QCPRange view = area_->axis(QCPAxis::atBottom)->range();
    painter->setPen(plot_.palette().color(QPalette::Text));
    painter->setFont(plot_.font());
    for (const PredictionRow& row : rows()) {
        if (row.span.end - row.clipSpan.start < view.lower || row.span.start - row.clipSpan.start > view.upper) {
            continue;
        }
        for (std::size_t strip = 0; strip < strips_.size(); ++strip) {
            drawCell(*painter, row, strip);
        }
    }
    if (rows().size() > 1) {
        const PredictionRow& marked = model_.rows()[row_.value_or(0)];
        painter->setBrush(Qt::NoBrush);
        painter->drawRect(
            boxOf(marked, marked.span, 0).united(boxOf(marked, marked.span, strips_.size() - 1)).adjusted(0, 1, 0, -1));
    }
}

} // namespace headroom
