#pragma once

#include "hardware/memory_sample.h"
#include "ui/common/widgets.h"

#include <qcustomplot.h>

namespace headroom {

/// Curves against the step, or another key from 0 up. It shows the whole run until the user zooms (wheel) or drags; a
/// double click goes back. The value axis always fits what is in view. Dense curves are thinned to each pixel's least
/// and greatest value.
class LivePlot : public QCustomPlot {
    Q_OBJECT

public:
    enum class Style { Faint, Thin, Line, Levels, Stack, Dashed, Points, Dots, Crosses, Stems };

    LivePlot(const QString& name, const QString& title);

    /// Those of the style Stack are running sums, and are added from the top one down.
    /// A series with no name stays out of the legend, as does one with no data.
    QCPGraph* addSeries(const QString& name, Ink ink, Style style);
    void setTitle(const QString& title);
    [[nodiscard]] QString title() const { return title_->text(); }
    void setWholeRange(double lastKey, double firstKey = 0);
    [[nodiscard]] double lastKey() const { return lastKey_; }
    void setAlwaysFromZero() { fromZero_ = true; }
    /// The value axis spans the curves and need not reach 0. A faint series may leave the view.
    void setFitsCurves() { fitsCurves_ = true; }
    /// Marks the selection, and where a difference starts. NaN hides either.
    void setCursorAt(double key, double baselineKey = notANumber);
    void tickWholeNumbers();
    /// For a legend that is too long to share a row with the title.
    void putLegendBelowTitle();
    /// Gives a plot below this one the same left and right edges.
    void alignWith(LivePlot& other);
    /// The value axis reaches at least this high while the whole run is in view.
    void setLeastTop(double value) { leastTop_ = value; }
    /// Follows the zoom of another plot; nothing means the whole run.
    void setZoom(std::optional<QCPRange> zoom);
    void clearSeries();
    /// Soon, if it is in view.
    void redraw();
    /// Now.
    void redrawNow();

signals:
    void zoomed(std::optional<QCPRange> zoom);
    /// A click that was not a drag.
    void picked(double key, double value);

protected:
    /// For a plot that holds only what is in view.
    virtual void prepare(const QCPRange& /*view*/) {}
    void changeEvent(QEvent* event) override;
    void showEvent(QShowEvent* event) override;

private:
    struct Series {
        QCPGraph* graph;
        Ink ink;
        Style style;
    };

    void addCursors();
    void fitToView();
    void fitValueAxis(QCPAxis& axis);
    void applyPalette();

    QCPTextElement* title_;
    std::vector<Series> series_;
    std::array<QCPItemStraightLine*, 2> cursors_{};
    QPoint pressedAt_;
    double lastKey_ = 100;
    QCPRange whole_{0, 100};
    bool fromZero_ = false;
    bool fitsCurves_ = false;
    double leastTop_ = 0;
    std::optional<QCPRange> zoom_;
};

} // namespace headroom
