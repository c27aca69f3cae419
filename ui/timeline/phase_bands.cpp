#include "ui/timeline/phase_bands.h"

#include "ui/common/widgets.h"

namespace headroom {

void PhaseBands::setBands(std::vector<Band> bands, const QString& unit) {
    bands_ = std::move(bands);
    unit_ = unit;
}

void PhaseBands::draw(QCPPainter* painter) {
    const QCustomPlot& plot = *mParentPlot;
    const QRect area = plot.axisRect()->rect();
    const int line = textLines(&plot, 1);
    const auto pixelOf = [&](double seconds) {
        return qRound(std::clamp<double>(plot.xAxis->coordToPixel(seconds), area.left(), area.right() + 1));
    };
    painter->setFont(plot.font());
    for (const Band& band : bands_) {
        const int left = pixelOf(band.fromSeconds);
        const int width = pixelOf(band.toSeconds) - left;
        painter->fillRect(left, area.top(), width, line / 3, colorOf(band.phase, 255));
        if (width >= line && !band.block.isEmpty()) {
            painter->fillRect(left, area.top(), 1, area.height(), colorOf(band.phase, 70));
            painter->save();
            painter->setPen(plot.palette().color(QPalette::Text));
            painter->translate(left + 1, area.bottom() - line / 3.0);
            painter->rotate(-90);
            const int room = area.height() / 2;
            painter->drawText(QRect(0, 0, room, line), Qt::AlignLeft,
                              plot.fontMetrics().elidedText(band.block, Qt::ElideRight, room));
            painter->restore();
        }
    }
    drawKey(*painter);
}

void PhaseBands::drawKey(QCPPainter& painter) const {
    const QCustomPlot& plot = *mParentPlot;
    const QRect area = plot.axisRect()->rect();
    const int line = textLines(&plot, 1);
    QRect rest(area.left(), plot.axisRect()->outerRect().bottom() - line - 2, area.width(), line);
    painter.setPen(inkColor(Ink::Grey, &plot));
    painter.drawText(rest, Qt::AlignRight, unit_);
    const QString title = tr("Top strip:");
    painter.drawText(rest, Qt::AlignLeft, title);
    rest.setLeft(rest.left() + plot.fontMetrics().horizontalAdvance(title) + line / 2);
    painter.setPen(plot.palette().color(QPalette::Text));
    for (const Phase phase : allPhases) {
        const QString name = qt(phaseName(phase));
        painter.fillRect(rest.left(), rest.top() + line / 5, line * 3 / 5, line * 3 / 5, colorOf(phase, 255));
        rest.setLeft(rest.left() + line * 4 / 5);
        painter.drawText(rest, Qt::AlignLeft, name);
        rest.setLeft(rest.left() + plot.fontMetrics().horizontalAdvance(name) + line * 2 / 3);
    }
}

QColor PhaseBands::colorOf(Phase phase, int alpha) const {
    constexpr std::array<Ink, allPhases.size()> inks{Ink::Grey,  Ink::Sky,    Ink::Orange,
                                                     Ink::Green, Ink::Purple, Ink::Yellow};
    QColor color = inkColor(inks[static_cast<std::size_t>(phase)], mParentPlot);
    color.setAlpha(alpha);
    return color;
}

} // namespace headroom
