#include "ui/charts/bar_chart.h"

#include "ui/common/widgets.h"

#include <QBarCategoryAxis>
#include <QBarSeries>
#include <QBarSet>
#include <QGraphicsLayout>
#include <QHorizontalBarSeries>
#include <QValueAxis>

namespace headroom {

BarChart::BarChart(const QString& name, Qt::Orientation barDirection) : direction_(barDirection) {
    setObjectName(name);
    setRenderHint(QPainter::Antialiasing);
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    setMinimumSize(textLines(this, 10), textLines(this, 9));
    chart()->legend()->hide();
    chart()->setBackgroundRoundness(0);
    chart()->setMargins({4, 4, 12, 4});
    chart()->layout()->setContentsMargins(0, 0, 0, 0);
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
    chart()->removeAllSeries();
    for (QAbstractAxis* axis : chart()->axes()) {
        chart()->removeAxis(axis);
        delete axis;
    }
    // Qt Charts takes all text for markup.
    chart()->setTitle("<b>" + title_.toHtmlEscaped() + "</b>");
    chart()->setTitleBrush(palette().text());
    chart()->setBackgroundBrush(palette().base());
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
    chart()->addAxis(names, lying ? Qt::AlignLeft : Qt::AlignBottom);
    chart()->addAxis(counts, lying ? Qt::AlignBottom : Qt::AlignLeft);
    for (QAbstractAxis* axis : chart()->axes()) {
        series->attachAxis(axis);
        axis->setLabelsBrush(palette().text());
        axis->setLabelsFont(font());
        axis->setTruncateLabels(false);
        axis->setGridLineColor(palette().color(QPalette::Midlight));
    }
    names->setGridLineVisible(false);
}

} // namespace headroom
