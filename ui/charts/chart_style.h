#pragma once

// What the Qt Charts views share.

#include <QChartView>

namespace headroom {

void setUpChartView(QChartView& view, const QString& name);
/// Removes the series and axes, and takes up the view's palette.
void clearChart(QChartView& view, const QString& title);
void attachAxes(QChartView& view, QAbstractSeries& series, QAbstractAxis& names, QAbstractAxis& values,
                Qt::Orientation barDirection);

} // namespace headroom
