#include "ui/charts/live_plot.h"

namespace headroom {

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
    header->setMargins({0, 0, textLines(this, 0.5), 0});
    axisRect()->setMinimumMargins({0, textLines(this, 0.6), textLines(this, 1), 0});
    setAutoAddPlottableToLegend(false);

    xAxis->setLabel(tr("step"));
    xAxis->setLabelPadding(0);
    for (QCPAxis* axis : {xAxis, yAxis}) {
        axis->setLabelFont(font());
        axis->setTickLabelFont(font());
        axis->setSubTicks(false);
        axis->setNumberFormat("g");
        axis->setNumberPrecision(7);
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
    applyPalette();
}

QCPGraph* LivePlot::addSeries(const QString& name, Ink ink, Style style) {
    QCPGraph* series = addGraph();
    series->setName(name);
    if (style == Style::Crosses) {
        series->setLineStyle(QCPGraph::lsNone);
        series->setScatterStyle({QCPScatterStyle::ssCross, textLines(this, 0.6) * 1.0});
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

void LivePlot::setWholeRange(double lastStep) {
    whole_ = {0, std::max(lastStep, 1.0) * 1.015};
}

void LivePlot::setZoom(std::optional<QCPRange> zoom) {
    zoom_ = zoom;
    redraw();
}

void LivePlot::clearSeries() {
    for (const Series& series : series_) {
        series.graph->data()->clear();
        series.graph->removeFromLegend();
    }
    setZoom(std::nullopt);
}

void LivePlot::redraw() {
    xAxis->setRange(zoom_.value_or(whole_));
    QCPRange values(0, 0);
    bool any = false;
    for (const Series& series : series_) {
        if (!series.graph->name().isEmpty() && !series.graph->data()->isEmpty()) {
            series.graph->addToLegend();
        }
        bool found = false;
        const QCPRange own = series.graph->getValueRange(found, QCP::sdBoth, xAxis->range());
        if (found) {
            values = any ? values.expanded(own) : own;
            any = true;
        }
    }
    values.upper = std::max(values.upper, zoom_ ? 0 : leastTop_);
    const double lower = zoom_ && values.size() > 0 ? values.lower - values.size() * 0.05 : 0;
    yAxis->setRange(lower, values.upper > lower ? values.upper + (values.upper - lower) * 0.05 : 1);
    if (isVisible()) {
        replot(rpQueuedReplot);
    }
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
    QColor rule = text;
    rule.setAlpha(30);
    setBackground(palette().base());
    title_->setTextColor(text);
    legend->setTextColor(text);
    for (QCPAxis* axis : {xAxis, yAxis}) {
        axis->setLabelColor(inkColor(Ink::Grey, this));
        axis->setTickLabelColor(text);
        axis->setBasePen(inkColor(Ink::Grey, this));
        axis->setTickPen(inkColor(Ink::Grey, this));
        axis->grid()->setPen(rule);
        axis->grid()->setZeroLinePen(Qt::NoPen);
    }
    for (const auto& [series, ink, style] : series_) {
        QColor color = inkColor(ink, this);
        color.setAlpha(style == Style::Faint ? 110 : 255);
        series->setPen(
            QPen(color, style == Style::Faint ? 1 : 2, style == Style::Dashed ? Qt::DashLine : Qt::SolidLine));
    }
}

} // namespace headroom
