#include "ui/charts/chart_style.h"

#include "ui/common/widgets.h"

#include <QGraphicsLayout>

namespace headroom {

void setUpChartView(QChartView& view, const QString& name) {
    view.setObjectName(name);
    view.setRenderHint(QPainter::Antialiasing);
    view.setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    view.setMinimumSize(textLines(&view, 10), textLines(&view, 9));
    view.chart()->legend()->hide();
    view.chart()->setBackgroundRoundness(0);
    view.chart()->setMargins({4, 4, 12, 4});
    view.chart()->layout()->setContentsMargins(0, 0, 0, 0);
}

void clearChart(QChartView& view, const QString& title) {
    QChart& chart = *view.chart();
    chart.removeAllSeries();
    for (QAbstractAxis* axis : chart.axes()) {
        chart.removeAxis(axis);
        delete axis;
    }
    // Qt Charts takes all text for markup.
    chart.setTitle("<b>" + title.toHtmlEscaped() + "</b>");
    chart.setTitleBrush(view.palette().text());
    chart.setBackgroundBrush(view.palette().base());
}

void attachAxes(QChartView& view, QAbstractSeries& series, QAbstractAxis& names, QAbstractAxis& values,
                Qt::Orientation barDirection) {
    const bool lying = barDirection == Qt::Horizontal;
    view.chart()->addAxis(&names, lying ? Qt::AlignLeft : Qt::AlignBottom);
    view.chart()->addAxis(&values, lying ? Qt::AlignBottom : Qt::AlignLeft);
    for (QAbstractAxis* axis : view.chart()->axes()) {
        series.attachAxis(axis);
        axis->setLabelsBrush(view.palette().text());
        axis->setLabelsFont(view.font());
        axis->setTruncateLabels(false);
        axis->setGridLineColor(view.palette().color(QPalette::Midlight));
    }
    names.setGridLineVisible(false);
}

} // namespace headroom
