#include "ui/charts/waterfall_chart.h"

#include "base/units.h"
#include "ui/charts/chart_style.h"

#include <QBarCategoryAxis>
#include <QBarSet>
#include <QGraphicsSimpleTextItem>
#include <QHorizontalStackedBarSeries>
#include <QValueAxis>

namespace headroom {

WaterfallChart::WaterfallChart(const QString& name) : limit_(new QGraphicsLineItem(chart())) {
    setUpChartView(*this, name);
    limit_->setZValue(10);
    connect(chart(), &QChart::plotAreaChanged, this, &WaterfallChart::placeMarks);
}

WaterfallChart::~WaterfallChart() {
    chart()->disconnect(this);
}

void WaterfallChart::setBars(const QString& title, const std::vector<Bar>& bars, std::int64_t limitBytes) {
    title_ = title;
    bars_ = bars;
    limitBytes_ = limitBytes;
    setAccessibleName(title);
    setMinimumHeight(textLines(this, 6 + 1.3 * static_cast<double>(bars.size()))); // Qt drops names that are crowded.
    rebuild();
}

void WaterfallChart::changeEvent(QEvent* event) {
    QChartView::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) {
        rebuild();
    }
}

void WaterfallChart::rebuild() {
    labels_.clear();
    clearChart(*this, title_);
    std::int64_t highest = 1;
    for (const Bar& bar : bars_) {
        highest = std::max(highest, bar.toBytes);
    }
    highest = limitBytes_ < 4 * highest ? std::max(highest, limitBytes_) : highest;
    const auto unit = static_cast<double>(highest >= 2 * gibibyte ? gibibyte : mebibyte);

    // A stacked series whose first set is clear makes the bars float. Each further set has the one bar of its colour.
    auto* series = new QHorizontalStackedBarSeries;
    auto* names = new QBarCategoryAxis;
    auto* clear = new QBarSet({});
    series->append(clear);
    for (std::size_t row = bars_.size(); row-- > 0;) { // The first category is drawn lowest.
        const Bar& bar = bars_[row];
        auto* set = new QBarSet({});
        set->append(QList<qreal>(names->count(), 0));
        set->append(static_cast<double>(bar.toBytes - bar.fromBytes) / unit);
        set->setColor(inkColor(bar.ink, this));
        series->append(set);
        clear->append(static_cast<double>(bar.fromBytes) / unit);
        names->append(bar.name.toHtmlEscaped());
    }
    series->setBarWidth(0.7);
    chart()->addSeries(series);
    clear->setColor(Qt::transparent);
    for (QBarSet* set : series->barSets()) {
        set->setPen(Qt::NoPen);
    }
    auto* sizes = new QValueAxis;
    attachAxes(*this, *series, *names, *sizes, Qt::Horizontal);
    sizes->setRange(0, static_cast<double>(highest) / unit);
    sizes->applyNiceNumbers();
    sizes->setLabelFormat(highest >= 2 * gibibyte ? "%g GiB" : "%g MiB");
    axisBytes_ = sizes->max() * unit;

    for (const Bar& bar : bars_) {
        auto& label = labels_.emplace_back(std::make_unique<QGraphicsSimpleTextItem>(bar.label, chart()));
        label->setFont(font());
        label->setZValue(11);
    }
    limit_->setPen(QPen(inkColor(Ink::Red, this), 2, Qt::DashLine));
    placeMarks();
}

void WaterfallChart::placeMarks() {
    const QRectF area = chart()->plotArea();
    const auto xOf = [&](std::int64_t bytes) {
        return area.left() + area.width() * static_cast<double>(bytes) / axisBytes_;
    };
    const double limit = xOf(limitBytes_);
    limit_->setVisible(!labels_.empty() && limit <= area.right() + 1);
    limit_->setLine(limit, area.top(), limit, area.bottom());
    const double gap = textLines(this, 0.4);
    for (std::size_t row = 0; row < labels_.size(); ++row) {
        const QRectF text = labels_[row]->boundingRect();
        // After the bar, clear of the limit's line; failing that before the bar; failing that on it.
        double x = xOf(bars_[row].toBytes) + gap;
        x = limit > x - gap / 2 && limit < x + text.width() + gap ? limit + gap : x;
        bool onBar = false;
        if (x + text.width() > area.right()) {
            x = xOf(bars_[row].fromBytes) - gap - text.width();
            onBar = x < area.left() || (limit > x - gap && limit < x + text.width() + gap);
            x = onBar ? xOf(bars_[row].toBytes) - gap - text.width() : x;
        }
        const double middle =
            area.top() + area.height() * (static_cast<double>(row) + 0.5) / static_cast<double>(labels_.size());
        labels_[row]->setPos(x, middle - text.height() / 2);
        labels_[row]->setBrush(onBar ? palette().base() : palette().text());
    }
}

} // namespace headroom
