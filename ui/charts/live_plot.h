#pragma once

#include "ui/common/widgets.h"

#include <qcustomplot.h>

namespace headroom {

/// Curves against the step. It shows the whole run until the user zooms (wheel) or drags; a double click goes back.
/// The value axis always fits what is in view. Dense curves are thinned to each pixel's least and greatest value.
class LivePlot : public QCustomPlot {
    Q_OBJECT

public:
    enum class Style { Faint, Line, Dashed, Points, Crosses };

    LivePlot(const QString& name, const QString& title);

    /// A series with no name stays out of the legend, as does one with no data.
    QCPGraph* addSeries(const QString& name, Ink ink, Style style);
    void setTitle(const QString& title);
    void setWholeRange(double lastStep);
    /// The value axis reaches at least this high while the whole run is in view.
    void setLeastTop(double value) { leastTop_ = value; }
    /// Follows the zoom of another plot; nothing means the whole run.
    void setZoom(std::optional<QCPRange> zoom);
    void clearSeries();
    void redraw();

signals:
    void zoomed(std::optional<QCPRange> zoom);

protected:
    void changeEvent(QEvent* event) override;
    void showEvent(QShowEvent* event) override;

private:
    struct Series {
        QCPGraph* graph;
        Ink ink;
        Style style;
    };

    void applyPalette();

    QCPTextElement* title_;
    std::vector<Series> series_;
    QCPRange whole_{0, 100};
    double leastTop_ = 0;
    std::optional<QCPRange> zoom_;
};

} // namespace headroom
