#include "ui/common/card.h"

#include <QLabel>
#include <QPainter>
#include <QPainterPath>

namespace headroom {

void Card::setAccent(std::optional<Ink> ink) {
    accent_ = ink;
    update();
}

void Card::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    const double radius = textLines(this, 0.35);
    QPainterPath outline;
    outline.addRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), radius, radius);
    painter.fillPath(outline, palette().brush(fill_));
    QColor edge = inkColor(accent_.value_or(Ink::Grey), this);
    if (accent_) {
        painter.setClipPath(outline);
        painter.fillRect(0, 0, textLines(this, 0.3), height(), edge);
        edge.setAlpha(20);
        painter.fillRect(rect(), edge);
        painter.setClipping(false);
    }
    edge.setAlpha(70);
    painter.strokePath(outline, edge);
}

QLabel* makeFigure(const QString& name, double scale) {
    QLabel* label = makeLabel({}, name);
    QFont font = label->font();
    font.setBold(true);
    font.setPointSizeF(QFontInfo(font).pointSizeF() * scale);
    label->setFont(font);
    label->setWordWrap(false);
    label->setMinimumWidth(0);
    return label;
}

QLabel* makeCaption(const QString& text, const QString& name) {
    QLabel* label = makeLabel(text, name);
    setTextInk(label, Ink::Grey);
    return label;
}

} // namespace headroom
