#include "ui/charts/bar_chart.h"

#include "ui/charts/plot_style.h"

#include <map>
#include <numeric>

namespace headroom {

double BarChart::Bar::count() const {
    return std::accumulate(pieces.begin(), pieces.end(), 0.0,
                           [](double sum, const Piece& piece) { return sum + piece.count; });
}

BarChart::BarChart(const QString& name) : heading_(new QCPTextElement(this)), whyNone_(new QCPItemText(this)) {
    setObjectName(name);
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    setMinimumSize(textLines(this, 6), textLines(this, 7));
    setCursor(Qt::PointingHandCursor);
    QFont bold = font();
    bold.setBold(true);
    heading_->setFont(bold);
    heading_->setTextFlags(Qt::AlignLeft | Qt::AlignVCenter);
    heading_->setMargins({textLines(this, 0.4), textLines(this, 0.2), 0, 0});
    heading_->setMinimumSize(1, textLines(this, 1));
    plotLayout()->insertRow(0);
    plotLayout()->addElement(0, 0, heading_);
    plotLayout()->setRowSpacing(0);
    axisRect()->setMinimumMargins({0, 2, 0, 2});
    whyNone_->position->setType(QCPItemPosition::ptViewportRatio);
    whyNone_->position->setCoords(0.5, 0.5);
    whyNone_->setClipToAxisRect(false);
    whyNone_->setFont(font());
    xAxis->setVisible(false); // Each count is written out, since a bar of one in a thousand has no width.
}

void BarChart::setBars(const QString& title, std::vector<Bar> bars, const QString& whyNone) {
    title_ = title;
    bars_ = std::move(bars);
    whyNone_->setText(bars_.empty() ? whyNone : QString());
    setAccessibleName(title);
    rebuild();
}

bool BarChart::event(QEvent* event) {
    if (auto* help = dynamic_cast<QHelpEvent*>(event); help != nullptr && event->type() == QEvent::ToolTip) {
        const auto piece = pieceAt(help->pos());
        QToolTip::showText(
            help->globalPos(),
            piece
                ? plainToolTip(
                      tr("%1: %2\nClick to list these clips.").arg(piece->name, QString::number(piece->count, 'f', 0)))
                : QString(),
            this);
        return true;
    }
    if (event->type() == QEvent::PaletteChange) {
        rebuild();
    }
    return QCustomPlot::event(event);
}

void BarChart::wheelEvent(QWheelEvent* event) {
    firstRow_ += event->angleDelta().y() == 0 ? 0 : (event->angleDelta().y() < 0 ? 2 : -2);
    rebuild();
}

void BarChart::mouseReleaseEvent(QMouseEvent* event) {
    if (const auto piece = pieceAt(event->position()); piece && event->button() == Qt::LeftButton) {
        emit picked(piece->search);
    }
}

void BarChart::resizeEvent(QResizeEvent* event) {
    QCustomPlot::resizeEvent(event);
    rebuild();
}

std::optional<BarChart::Piece> BarChart::pieceAt(QPointF point) const {
    const auto row = std::lround(yAxis->pixelToCoord(point.y()));
    if (row < firstRow_ || row >= std::min<std::int64_t>(std::ssize(bars_), firstRow_ + rowsInView())) {
        return std::nullopt;
    }
    const Bar& bar = bars_[static_cast<std::size_t>(row)];
    double left = xAxis->pixelToCoord(point.x());
    for (const Piece& piece : bar.pieces) {
        if (left >= 0 && left < piece.count && !piece.search.isEmpty()) {
            return Piece{piece.count, piece.fill, bar.name + ", " + piece.name, bar.search + "; " + piece.search};
        }
        left -= piece.count;
    }
    return Piece{.count = bar.count(), .name = bar.name, .search = bar.search};
}

int BarChart::rowsInView() const {
    return std::max((height() - textLines(this, 1.6)) / textLines(this, 0.9), 1);
}

int BarChart::heightFor(int bars) const {
    return textLines(this, 1.6) + bars * textLines(this, 0.9);
}

QBrush BarChart::brushOf(Fill fill) const {
    const QColor ink = inkColor(fill.ink, this);
    if (fill.pattern == Fill::Pattern::Solid) {
        return ink;
    }
    const int side = std::max(textLines(this, 0.35), 4);
    QImage tile(side, side, QImage::Format_RGB32);
    for (int y = 0; y < side; ++y) {
        for (int x = 0; x < side; ++x) {
            const bool isStripe = fill.pattern == Fill::Pattern::Stripes && (x + y) % side < side / 2;
            const bool isDot = fill.pattern == Fill::Pattern::Dots && x < (side + 1) / 2 && y < (side + 1) / 2;
            tile.setPixelColor(x, y, isStripe ? QColor(Qt::white) : (isDot ? QColor(Qt::black) : ink));
        }
    }
    return tile;
}

void BarChart::rebuild() {
    const int count = static_cast<int>(bars_.size());
    const int shown = std::min(count, rowsInView());
    firstRow_ = std::clamp(firstRow_, 0, count - shown);
    heading_->setText(shown < count ? tr("%1 (%2 of %3)").arg(title_).arg(shown).arg(count) : title_);
    heading_->setTextColor(palette().color(QPalette::Text));
    whyNone_->setColor(inkColor(Ink::Grey, this));
    setBackground(palette().base());
    clearPlottables();
    auto names = QSharedPointer<QCPAxisTickerText>::create();
    auto counts = QSharedPointer<QCPAxisTickerText>::create();
    std::map<Fill, QBrush> brushes;
    for (int row = firstRow_; row < firstRow_ + shown; ++row) {
        const Bar& bar = bars_[static_cast<std::size_t>(row)];
        names->addTick(row, fontMetrics().elidedText(bar.name, Qt::ElideMiddle, width() / 2));
        counts->addTick(row, QString::number(bar.count(), 'f', 0));
        double base = 0;
        for (const Piece& piece : bar.pieces) {
            auto* block = new QCPBars(yAxis, xAxis);
            block->setBaseValue(base);
            block->addData(row, piece.count);
            block->setPen(Qt::NoPen);
            block->setBrush(brushes.contains(piece.fill) ? brushes.at(piece.fill)
                                                         : brushes[piece.fill] = brushOf(piece.fill));
            base += piece.count;
        }
    }
    yAxis->setTicker(names);
    yAxis2->setTicker(counts);
    xAxis->setRange(0, std::max(bars_.empty() ? 0 : std::ranges::max(bars_, {}, &Bar::count).count(), 3.0));
    for (QCPAxis* axis : {yAxis, yAxis2}) {
        styleAxis(*axis);
        axis->setRange(firstRow_ - 0.5, firstRow_ + std::max(shown, 6) - 0.5);
        axis->setRangeReversed(true);
        axis->setTickLength(0);
        axis->setTickPen(Qt::NoPen);
        axis->grid()->setVisible(false);
        axis->setVisible(count > 0);
    }
    yAxis2->setBasePen(Qt::NoPen);
    replot(rpQueuedReplot);
}

} // namespace headroom
