#include "ui/charts/live_plot.h"

#include "ui/charts/plot_style.h"

#include <utility>

namespace headroom {

namespace {

/// Its legend has a square of its colour, where a graph's has a line.
class StackGraph : public QCPGraph {
public:
    using QCPGraph::QCPGraph;

private:
    void drawLegendIcon(QCPPainter* painter, const QRectF& rect) const override {
        painter->fillRect(QRectF(rect.right() - rect.height(), rect.top(), rect.height(), rect.height()), brush());
    }
};

/// Opaque, as each series hides a part of the one before, and pale enough for text to be read on it.
QColor stackColor(Ink ink, const QWidget* plot) {
    const QColor own = inkColor(ink, plot);
    const QColor base = plot->palette().color(QPalette::Base);
    const auto mix = [](int ofInk, int ofBase) { return (3 * ofInk + 2 * ofBase) / 5; };
    return {mix(own.red(), base.red()), mix(own.green(), base.green()), mix(own.blue(), base.blue())};
}

} // namespace

LivePlot::LivePlot(const QString& name, const QString& title) : title_(new QCPTextElement(this, title)) {
    setObjectName(name);
    setAccessibleName(title);
    setToolTip(tr("Scroll to zoom, drag to move, double-click to see the whole run."));
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    setMinimumSize(textLines(this, 10), textLines(this, 8));

    QFont bold = font();
    bold.setBold(true);
    title_->setFont(bold);
    title_->setTextFlags(Qt::AlignLeft | Qt::AlignVCenter);
    title_->setMargins({textLines(this, 0.5), textLines(this, 0.3), 0, 0});
    legend->setVisible(true);
    legend->setFont(font());
    legend->setBorderPen(Qt::NoPen);
    legend->setBrush(Qt::NoBrush);
    legend->setIconSize(textLines(this, 1.1), textLines(this, 0.8));
    legend->setIconTextPadding(3);
    legend->setMargins({});
    legend->setFillOrder(QCPLayoutGrid::foColumnsFirst);
    auto* header = new QCPLayoutGrid;
    plotLayout()->insertRow(0);
    plotLayout()->addElement(0, 0, header);
    plotLayout()->setRowSpacing(0);
    plotLayout()->setRowStretchFactor(0, 0.001);
    header->addElement(0, 0, title_);
    header->addElement(0, 1, legend);
    header->setColumnStretchFactor(1, 0.001);
    header->setMargins({0, textLines(this, 0.1), textLines(this, 0.5), 0});
    axisRect()->setMinimumMargins({0, textLines(this, 0.6), textLines(this, 1), 0});
    setAutoAddPlottableToLegend(false);

    xAxis->setLabel(tr("step"));
    xAxis->setLabelPadding(0);
    for (QCPAxis* axis : {xAxis, yAxis, yAxis2}) {
        axis->ticker()->setTickCount(4);
    }
    setInteractions(QCP::iRangeDrag | QCP::iRangeZoom);
    axisRect()->setRangeDrag(Qt::Horizontal);
    axisRect()->setRangeZoom(Qt::Horizontal);
    connect(xAxis, qOverload<const QCPRange&>(&QCPAxis::rangeChanged), this, [this](const QCPRange& range) {
        if (range != zoom_.value_or(whole_)) {
            const QCPRange bounded = range.bounded(whole_.lower, whole_.upper);
            emit zoomed(bounded.size() < whole_.size() ? std::optional(bounded) : std::nullopt);
        }
    });
    connect(this, &QCustomPlot::mouseDoubleClick, this, [this] { emit zoomed(std::nullopt); });
    connect(this, &LivePlot::zoomed, this, &LivePlot::setZoom);
    addCursors();
    applyPalette();
}

void LivePlot::addCursors() {
    for (QCPItemStraightLine*& cursor : cursors_) {
        cursor = new QCPItemStraightLine(this);
        cursor->setLayer("axes");
        cursor->setVisible(false);
    }
    connect(this, &QCustomPlot::mousePress, this, [this](const QMouseEvent* event) { pressedAt_ = event->pos(); });
    connect(this, &QCustomPlot::mouseRelease, this, [this](const QMouseEvent* event) {
        if (event->button() == Qt::LeftButton &&
            (event->pos() - std::exchange(pressedAt_, {})).manhattanLength() <= 3 &&
            axisRect()->rect().contains(event->pos())) {
            emit picked(xAxis->pixelToCoord(event->position().x()), yAxis->pixelToCoord(event->position().y()));
        }
    });
}

void LivePlot::setCursorAt(double key, double baselineKey) {
    for (const auto& [cursor, place] : {std::pair{cursors_[0], key}, {cursors_[1], baselineKey}}) {
        cursor->setVisible(!std::isnan(place));
        cursor->point1->setCoords(place, 0);
        cursor->point2->setCoords(place, 1);
    }
}

void LivePlot::tickWholeNumbers() {
    struct WholeTicker : QCPAxisTicker {
        double getTickStep(const QCPRange& range) override {
            return std::max(std::floor(QCPAxisTicker::getTickStep(range)), 1.0);
        }
    };
    xAxis->setTicker(QSharedPointer<WholeTicker>::create());
    xAxis->ticker()->setTickCount(4);
}

void LivePlot::putLegendBelowTitle() {
    plotLayout()->insertRow(0);
    plotLayout()->addElement(0, 0, title_);
    plotLayout()->setRowStretchFactor(0, 0.001);
}

void LivePlot::alignWith(LivePlot& other) {
    for (LivePlot* plot : {this, &other}) {
        plot->axisRect()->setMinimumMargins({textLines(this, 3.4), textLines(this, 0.6), textLines(this, 4), 0});
    }
}

QCPGraph* LivePlot::addSeries(const QString& name, Ink ink, Style style) {
    QCPGraph* series = style == Style::Stack ? new StackGraph(xAxis, yAxis) : addGraph();
    series->setName(name);
    if (style == Style::Crosses) {
        series->setLineStyle(QCPGraph::lsNone);
        series->setScatterStyle({QCPScatterStyle::ssCross, textLines(this, 0.6) * 1.0});
    } else if (style == Style::Dots) {
        series->setLineStyle(QCPGraph::lsNone);
        series->setScatterStyle({QCPScatterStyle::ssDisc, textLines(this, 0.3) * 1.0});
        series->setAdaptiveSampling(false);
    } else if (style == Style::Stems) {
        series->setLineStyle(QCPGraph::lsImpulse);
    } else if (style == Style::Levels) {
        series->setLineStyle(QCPGraph::lsStepLeft);
        series->setAntialiased(false);
    } else if (style == Style::Stack) {
        series->setLineStyle(QCPGraph::lsStepLeft);
        series->setAntialiased(false);
        series->setAntialiasedFill(false);
    } else if (style == Style::Points) {
        series->setScatterStyle({QCPScatterStyle::ssDisc, textLines(this, 0.45) * 1.0});
    }
    series_.push_back({series, ink, style});
    applyPalette();
    return series;
}

void LivePlot::setTitle(const QString& title) {
    title_->setText(title);
}

void LivePlot::setWholeRange(double lastKey, double firstKey) {
    lastKey_ = lastKey;
    whole_ = {firstKey, (lastKey > 0 ? lastKey : 1) * 1.015};
}

void LivePlot::setZoom(std::optional<QCPRange> zoom) {
    zoom_ = zoom;
    redraw();
}

void LivePlot::clearSeries() {
    for (const Series& series : series_) {
        series.graph->data()->clear();
    }
    setZoom(std::nullopt);
}

void LivePlot::redraw() {
    fitToView();
    if (isVisible()) {
        replot(rpQueuedReplot);
    }
}

void LivePlot::redrawNow() {
    fitToView();
    replot(rpImmediateRefresh);
}

void LivePlot::fitToView() {
    xAxis->setRange(zoom_.value_or(whole_));
    prepare(xAxis->range());
    QList<QCPGraph*> named;
    for (const Series& series : series_) {
        if (!series.graph->name().isEmpty() && !series.graph->data()->isEmpty()) {
            named << series.graph;
        }
        if (series.style == Style::Line) { // One point makes no line.
            series.graph->setScatterStyle(
                {series.graph->dataCount() == 1 ? QCPScatterStyle::ssDisc : QCPScatterStyle::ssNone,
                 textLines(this, 0.3) * 1.0});
        }
    }
    if (named.size() != legend->itemCount() ||
        !std::ranges::all_of(named, [this](QCPGraph* graph) { return legend->hasItemWithPlottable(graph); })) {
        legend->clearItems();
        for (QCPGraph* graph : named) {
            graph->addToLegend();
        }
    }
    fitValueAxis(*yAxis);
    fitValueAxis(*yAxis2);
}

void LivePlot::fitValueAxis(QCPAxis& axis) {
    QCPRange values(0, 0);
    bool any = false;
    for (const QCPGraph* graph : axis.graphs()) {
        if (fitsCurves_ && std::ranges::any_of(series_, [graph](const Series& series) {
                return series.graph == graph && series.style == Style::Faint;
            })) {
            continue;
        }
        bool found = false;
        // A level that comes from the left of the view has no point in it.
        const QCPRange own = graph->getValueRange(
            found, QCP::sdBoth, graph->lineStyle() == QCPGraph::lsStepLeft ? QCPRange() : xAxis->range());
        if (found) {
            values = any ? values.expanded(own) : own;
            any = true;
        }
    }
    values.upper = std::max(values.upper, zoom_ ? 0 : leastTop_);
    const double lower = (zoom_ || fitsCurves_) && !fromZero_ && values.size() > 0 ? values.lower - values.size() * 0.05
                                                                                   : std::min(1.1 * values.lower, 0.0);
    axis.setRange(lower,
                  values.upper > lower ? values.upper + (values.upper - lower) * (&axis == yAxis ? 0.1 : 0.04) : 1);
    axis.setVisible(any || &axis == yAxis);
}

void LivePlot::changeEvent(QEvent* event) {
    QCustomPlot::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) {
        applyPalette();
        redraw();
    }
}

void LivePlot::showEvent(QShowEvent* event) {
    QCustomPlot::showEvent(event);
    redraw();
}

void LivePlot::applyPalette() {
    const QColor text = palette().color(QPalette::Text);

    setBackground(palette().base());
    title_->setTextColor(text);
    legend->setTextColor(text);
    for (QCPItemStraightLine* cursor : cursors_) {
        cursor->setPen(QPen(text, 1, cursor == cursors_[0] ? Qt::SolidLine : Qt::DotLine));
    }
    for (QCPAxis* axis : {xAxis, yAxis, yAxis2}) {
        styleAxis(*axis);
    }
    yAxis2->setLabelColor(inkColor(Ink::Purple, this)); // As its one series is.
    yAxis2->setTickLabelColor(inkColor(Ink::Purple, this));
    for (const auto& [series, ink, style] : series_) {
        QColor color = inkColor(ink, this);
        color.setAlpha(style == Style::Faint ? 110 : 255);
        const bool bold =
            style == Style::Line || style == Style::Dashed || style == Style::Points || style == Style::Crosses;
        series->setPen(QPen(color, bold ? 2 : 1, style == Style::Dashed ? Qt::DashLine : Qt::SolidLine));
        if (style == Style::Stems) {
            series->setPen(QPen(color, textLines(this, 0.5), Qt::SolidLine, Qt::FlatCap));
        }
        if (style == Style::Stack) {
            series->setPen(Qt::NoPen);
            series->setBrush(stackColor(ink, this));
        }
    }
}

} // namespace headroom
