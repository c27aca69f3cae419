#include "ui/model/interval_delegate.h"

#include "ui/common/widgets.h"

#include <QPainter>

namespace headroom {

void IntervalDelegate::paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const {
    QStyledItemDelegate::paint(painter, option, index);
    if (!index.data(intervalRole).isValid()) {
        return;
    }
    const auto interval = index.data(intervalRole).value<Interval>();
    const double line = option.fontMetrics.height();
    const QRectF axis = QRectF(option.rect).adjusted(4 * line, 0, -0.6 * line, 0);
    const auto at = [&](double place) { return QPointF(axis.left() + place * axis.width(), axis.center().y()); };
    const QColor ink = inkColor(interval.isBest ? Ink::Green : Ink::Blue, option.widget);
    const QPointF cap(0, line / 4);
    painter->save();
    painter->setRenderHint(QPainter::Antialiasing);
    painter->setPen(QPen(inkColor(Ink::Grey, option.widget), 1, Qt::DotLine));
    painter->drawLine(QLineF(at(interval.best).x(), axis.top(), at(interval.best).x(), axis.bottom()));
    painter->setPen(QPen(ink, line / 9));
    painter->drawLine(at(interval.low), at(interval.high));
    for (const double end : {interval.low, interval.high}) {
        painter->drawLine(at(end) - cap, at(end) + cap);
    }
    painter->setBrush(ink);
    painter->drawEllipse(at(interval.mean), line / 5, line / 5);
    painter->restore();
}

} // namespace headroom
