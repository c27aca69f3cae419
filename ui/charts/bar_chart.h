#pragma once

#include <QChartView>

#include <vector>

namespace headroom {

/// Counts by category.
class BarChart : public QChartView {
public:
    using Bars = std::vector<std::pair<QString, double>>;

    BarChart(const QString& name, Qt::Orientation barDirection);

    void setBars(const QString& title, const Bars& bars);

protected:
    void changeEvent(QEvent* event) override;

private:
    void rebuild();

    Qt::Orientation direction_;
    QString title_;
    Bars bars_;
};

} // namespace headroom
