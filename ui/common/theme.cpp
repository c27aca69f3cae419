#include "ui/common/theme.h"

#include "ui/common/widgets.h"

#include <QApplication>
#include <QPainter>
#include <QProxyStyle>
#include <QStyleOption>
#include <QTableWidget>
#include <QToolTip>

namespace headroom {
namespace {

QPalette paletteOf(bool dark) {
    const auto shade = [dark](QRgb onLight, QRgb onDark) { return QColor(dark ? onDark : onLight); };
    QPalette palette(shade(0xEFEFEF, 0x2E3135), shade(0xEFEFEF, 0x2E3135));
    const QColor text = shade(0x000000, 0xE8E8E8);
    const QColor faint = shade(0x767676, 0x9A9A9A);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::ToolTipText}) {
        palette.setColor(role, text);
        palette.setColor(QPalette::Disabled, role, shade(0xA0A0A0, 0x787878));
    }
    palette.setColor(QPalette::PlaceholderText, faint);
    palette.setColor(QPalette::Base, shade(0xFFFFFF, 0x1E2023));
    palette.setColor(QPalette::AlternateBase, shade(0xF5F5F5, 0x282A2E));
    palette.setColor(QPalette::Midlight, shade(0xD8D8D8, 0x44474C));
    palette.setColor(QPalette::ToolTipBase, shade(0xFFFFDC, 0x3C3F44));
    palette.setColor(QPalette::Highlight, shade(0x0072B2, 0x2A7FB8));
    palette.setColor(QPalette::HighlightedText, Qt::white);
    palette.setColor(QPalette::Link, shade(0x0072B2, 0x56B4E9));
    palette.setColor(QPalette::LinkVisited, palette.color(QPalette::Link));
    return palette;
}

/// Fusion outlines a check box in a shade darker than the window, which a dark theme hides.
class OutlinedStyle : public QProxyStyle {
public:
    OutlinedStyle() : QProxyStyle("fusion") {}

    void drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
                       const QWidget* widget) const override {
        QProxyStyle::drawPrimitive(element, option, painter, widget);
        if (element == PE_IndicatorCheckBox) {
            painter->save();
            painter->setPen(option->palette.color(QPalette::PlaceholderText));
            painter->setBrush(Qt::NoBrush);
            painter->drawRect(option->rect.adjusted(0, 0, -1, -1));
            painter->restore();
        }
    }
};

void renewCellInks(QTableWidget* table) {
    for (int row = 0; row < table->rowCount(); ++row) {
        for (int column = 0; column < table->columnCount(); ++column) {
            QTableWidgetItem* cell = table->item(row, column);
            for (const int role : {Qt::ForegroundRole, Qt::BackgroundRole}) {
                const QColor old = cell != nullptr ? cell->data(role).value<QBrush>().color() : QColor();
                if (const auto ink = inkOf(old)) {
                    QColor renewed = inkColor(*ink, table);
                    renewed.setAlpha(old.alpha());
                    cell->setData(role, QBrush(renewed));
                }
            }
        }
    }
}

} // namespace

void applyTheme(Theme theme) {
    static const QString systemStyle = QApplication::style()->name();
    // A desktop's own style may ignore the palette.
    if (theme != Theme::System) {
        QApplication::setStyle(new OutlinedStyle);
    } else if (QApplication::style()->name() != systemStyle) {
        QApplication::setStyle(systemStyle);
    }
    QApplication::setPalette(theme == Theme::System ? QPalette() : paletteOf(theme == Theme::Dark));
    QToolTip::setPalette(QApplication::palette());
}

void renewInks(QWidget* root) {
    for (QWidget* widget : root->findChildren<QWidget*>()) {
        if (const auto ink = inkOf(widget->palette().color(QPalette::WindowText));
            ink && widget->testAttribute(Qt::WA_SetPalette)) {
            setTextInk(widget, *ink);
        }
        if (auto* table = qobject_cast<QTableWidget*>(widget)) {
            const QSignalBlocker silent(table); // No cell's value changes.
            renewCellInks(table);
        }
    }
}

} // namespace headroom
