#include "ui/charts/bar_chart.h"

#include "ui/charts/chart_style.h"
#include "ui/common/widgets.h"

#include <QBarCategoryAxis>
#include <QBarSeries>
#include <QBarSet>

#include <QHorizontalBarSeries>
#include <QValueAxis>

namespace headroom {

BarChart::BarChart(const QString& name, Qt::Orientation barDirection) : direction_(barDirection) {
    setUpChartView(*this, name);
}

void BarChart::setBars(const QString& title, const Bars& bars) {
    title_ = title;
    bars_ = bars;
    setAccessibleName(title);
    rebuild();
}

void BarChart::changeEvent(QEvent* event) {
    QChartView::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) {
        rebuild();
    }
}

void BarChart::rebuild() {
    clearChart(*this, title_);
    if (bars_.empty()) {
        return;
    }
    const bool lying = direction_ == Qt::Horizontal;
    auto* set = new QBarSet({});
    auto* names = new QBarCategoryAxis;
    double highest = 1;
    for (std::size_t i = 0; i < bars_.size(); ++i) {
        const auto& [name, value] = bars_[lying ? bars_.size() - 1 - i : i];
        set->append(value);
        names->append(name.toHtmlEscaped());
        highest = std::max(highest, value);
    }
    QAbstractBarSeries* series = lying ? static_cast<QAbstractBarSeries*>(new QHorizontalBarSeries) : new QBarSeries;
    series->append(set);
    series->setBarWidth(0.8);
    chart()->addSeries(series);
    set->setColor(inkColor(Ink::Blue, this));
    set->setPen(Qt::NoPen);

    auto* counts = new QValueAxis;
    counts->setRange(0, std::max(highest, 4.0));
    counts->setLabelFormat("%d");
    counts->setTickCount(5);
    counts->applyNiceNumbers();
    attachAxes(*this, *series, *names, *counts, direction_);
}

} // namespace headroom
