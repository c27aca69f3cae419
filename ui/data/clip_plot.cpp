#include "ui/data/clip_plot.h"

#include "ui/charts/plot_style.h"
#include "ui/common/widgets.h"

#include <utility>

namespace headroom {
namespace {

/// Brightness alone tells the level, so that it reads in grey and to the colour-blind.
QCPColorGradient levelColours() {
    QCPColorGradient colours;
    colours.setColorStops({{0, QColor(8, 6, 28)},
                           {0.35, QColor(84, 24, 116)},
                           {0.6, QColor(196, 62, 92)},
                           {0.8, QColor(248, 146, 60)},
                           {1, QColor(252, 248, 180)}});
    return colours;
}

} // namespace

ClipPlot::ClipPlot()
    : spectrum_(new QCPAxisRect(this)), low_(addGraph()), high_(addGraph()),
      map_(new QCPColorMap(spectrum_->axis(QCPAxis::atBottom), spectrum_->axis(QCPAxis::atLeft))),
      edges_(new QCPMarginGroup(this)) {
    setAccessibleName(tr("Waveform and spectrogram"));
    setToolTip(tr("Click to place the cursor, scroll to zoom, drag to move, double-click to see the whole clip."));
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    setMinimumSize(textLines(this, 10), textLines(this, 7));
    plotLayout()->addElement(1, 0, spectrum_);
    plotLayout()->setRowSpacing(0);
    plotLayout()->setRowStretchFactors({2, 5});
    setInteractions(QCP::iRangeDrag | QCP::iRangeZoom);
    shareTimeAxis(axisRect(0));
    shareTimeAxis(spectrum_);
    xAxis->setTicks(false);
    high_->setChannelFillGraph(low_);
    high_->setAntialiased(false);
    low_->setAntialiased(false);
    map_->setGradient(levelColours());
    map_->keyAxis()->setLabel(tr("seconds"));
    map_->keyAxis()->setLabelPadding(0);
    map_->valueAxis()->setLabel("kHz");
    map_->valueAxis()->setLabelPadding(0);
    connect(this, &QCustomPlot::mousePress, this, [this](const QMouseEvent* event) { pressedAt_ = event->pos(); });
    connect(this, &QCustomPlot::mouseRelease, this, [this](const QMouseEvent* event) {
        if ((event->pos() - std::exchange(pressedAt_, {})).manhattanLength() <= 3) {
            emit picked(std::clamp(xAxis->pixelToCoord(event->position().x()), 0.0, seconds_));
        }
    });
    connect(this, &QCustomPlot::mouseDoubleClick, this, [this] {
        xAxis->setRange(0, seconds_);
        emit picked(0); // In place of the first click's.
    });
    applyPalette();
    setPicture({}, true);
}

void ClipPlot::shareTimeAxis(QCPAxisRect* rect) {
    rect->setMarginGroup(QCP::msLeft | QCP::msRight, edges_);
    rect->setMinimumMargins({0, textLines(this, 0.6), textLines(this, 0.6), 0});
    rect->setMinimumSize(1, 1);
    rect->setRangeDrag(Qt::Horizontal);
    rect->setRangeZoom(Qt::Horizontal);
    rect->axis(QCPAxis::atBottom)->ticker()->setTickCount(4);
    rect->axis(QCPAxis::atLeft)->ticker()->setTickCount(2);
    connect(rect->axis(QCPAxis::atBottom), qOverload<const QCPRange&>(&QCPAxis::rangeChanged), this,
            &ClipPlot::followRange);
    QCPItemStraightLine* cursor = cursors_.emplace_back(new QCPItemStraightLine(this));
    cursor->setLayer("overlay");
    cursor->setClipAxisRect(rect);
    for (QCPItemPosition* point : cursor->positions()) {
        point->setAxes(rect->axis(QCPAxis::atBottom), rect->axis(QCPAxis::atLeft));
    }
}

QCPAxisRect* ClipPlot::addLane() {
    auto* lane = new QCPAxisRect(this);
    plotLayout()->insertRow(1);
    plotLayout()->addElement(1, 0, lane);
    plotLayout()->setRowStretchFactors({3, 10, 4});
    shareTimeAxis(lane);
    lane->axis(QCPAxis::atBottom)->setTicks(false);
    setCursorAt(0);
    applyPalette();
    return lane;
}

void ClipPlot::bringIntoView(double fromSeconds, double toSeconds) {
    const QCPRange view = xAxis->range();
    const double length = toSeconds - fromSeconds;
    const double size = length < view.size() / 150 ? 15 * length : std::max(view.size(), length);
    if (seconds_ > 0 && (size != view.size() || !view.contains(fromSeconds) || !view.contains(toSeconds))) {
        xAxis->setRange((fromSeconds + toSeconds) / 2, size, Qt::AlignCenter);
        replot(rpQueuedReplot);
    }
}

void ClipPlot::setPicture(const ClipPicture& picture, bool isWhole) {
    const auto columns = static_cast<int>(picture.columns());
    const double step = (picture.toSeconds - picture.fromSeconds) / std::max(columns, 1);
    const double topKilohertz = picture.topHertz / 1000;
    low_->data()->clear();
    high_->data()->clear();
    map_->data()->setSize(columns, static_cast<int>(picture.bands));
    map_->data()->setRange({picture.fromSeconds + step / 2, picture.toSeconds - step / 2}, {0, topKilohertz});
    double peak = 1e-4;
    for (std::size_t column = 0; column < picture.columns(); ++column) {
        const double at = picture.fromSeconds + (static_cast<double>(column) + 0.5) * step;
        low_->addData(at, picture.low[column]);
        high_->addData(at, picture.high[column]);
        peak = std::max<double>({peak, -picture.low[column], picture.high[column]});
        for (std::size_t band = 0; band < picture.bands; ++band) {
            map_->data()->setCell(static_cast<int>(column), static_cast<int>(band), picture.level(column, band));
        }
    }
    for (QCPAxis* axis : {xAxis, yAxis, map_->keyAxis(), map_->valueAxis()}) {
        axis->setVisible(columns > 0);
    }
    if (isWhole) {
        const QSignalBlocker quiet(this);
        const double loudest = columns == 0 ? 0 : std::max(std::ranges::max(picture.decibels), -50.0F);
        seconds_ = picture.toSeconds;
        map_->setDataRange({std::max<double>(loudest - 80, ClipPicture::floorDecibels), loudest});
        auto ticker = QSharedPointer<QCPAxisTickerFixed>::create();
        ticker->setTickStep(topKilohertz > 0 ? topKilohertz / 2 : 1);
        map_->valueAxis()->setTicker(ticker);
        map_->valueAxis()->setRange(0, topKilohertz);
        yAxis->setRange(-1.1 * peak, 1.1 * peak);
        xAxis->setRange(0, seconds_);
    }
    replot(rpQueuedReplot);
}

void ClipPlot::setCursorAt(double seconds) {
    cursorAt_ = seconds;
    for (QCPItemStraightLine* cursor : cursors_) {
        cursor->setVisible(seconds > 0);
        cursor->point1->setCoords(seconds, 0);
        cursor->point2->setCoords(seconds, 1);
    }
    if (isVisible()) {
        layer("overlay")->replot();
    }
}

void ClipPlot::followRange(const QCPRange& range) {
    constexpr double leastSeconds = 0.002;
    const double half = std::max(range.size(), leastSeconds) / 2;
    const QCPRange bounded = QCPRange(range.center() - half, range.center() + half).bounded(0, seconds_);
    for (const QCPAxisRect* rect : axisRects()) {
        QCPAxis* axis = rect->axis(QCPAxis::atBottom);
        const QSignalBlocker quiet(axis);
        axis->setRange(bounded);
    }
    emit zoomed(bounded.lower, bounded.upper);
}

void ClipPlot::changeEvent(QEvent* event) {
    QCustomPlot::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) {
        applyPalette();
        replot(rpQueuedReplot);
    }
}

void ClipPlot::applyPalette() {
    setBackground(palette().base());
    for (const QCPAxisRect* rect : axisRects()) {
        for (QCPAxis* axis : rect->axes(QCPAxis::atBottom | QCPAxis::atLeft)) {
            styleAxis(*axis);
            axis->grid()->setVisible(false);
        }
    }
    low_->setPen(inkColor(Ink::Blue, this));
    high_->setPen(inkColor(Ink::Blue, this));
    high_->setBrush(inkColor(Ink::Blue, this));
    for (QCPItemStraightLine* cursor : cursors_) {
        cursor->setPen(palette().color(QPalette::Text));
    }
    cursors_[1]->setPen(QColor(Qt::white));
}

} // namespace headroom
