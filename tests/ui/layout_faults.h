#pragma once

// What a demanding user would find wrong with the widgets that are in view.

#include "ui/common/widgets.h"

#include <QAbstractButton>
#include <QAbstractScrollArea>
#include <QAccessible>
#include <QApplication>
#include <QComboBox>
#include <QHeaderView>
#include <QLabel>
#include <QLayout>
#include <QScrollArea>
#include <QScrollBar>
#include <QTabBar>
#include <QTest>

namespace headroom::test {

inline QString describeWidget(const QWidget* widget) {
    const QWidget* parent = widget->parentWidget();
    return QString(R"(%1 "%2" "%3" in %4)")
        .arg(widget->metaObject()->className(), widget->objectName(), widget->property("text").toString().left(50),
             parent != nullptr ? typeid(*parent).name() : "nothing");
}

inline QList<QWidget*> widgetsInView(QWidget* window) {
    QList<QWidget*> widgets = window->findChildren<QWidget*>();
    widgets.removeIf([&](const QWidget* widget) { return !widget->isVisible() || widget->window() != window; });
    return widgets;
}

inline bool clipsItsText(const QWidget* widget) {
    if (const auto* label = qobject_cast<const QLabel*>(widget); label != nullptr && !label->text().isEmpty()) {
        return label->wordWrap() ? label->heightForWidth(label->width()) > label->height()
                                 : label->sizeHint().width() > label->width();
    }
    if (const auto* button = qobject_cast<const QAbstractButton*>(widget); button != nullptr) {
        return !button->text().isEmpty() && button->sizeHint().width() > button->width();
    }
    if (const auto* area = qobject_cast<const QScrollArea*>(widget); area != nullptr && area->widget() != nullptr) {
        return area->widget()->width() > area->viewport()->width();
    }
    return qobject_cast<const QTabBar*>(widget) != nullptr && widget->sizeHint().width() > widget->width();
}

/// Text that is cut off or faint, and widgets that lie over each other or outside their parent.
inline QStringList clippingFaults(QWidget* window) {
    QStringList faults;
    for (const QWidget* widget : widgetsInView(window)) {
        if (clipsItsText(widget)) {
            faults << "clipped: " + describeWidget(widget);
        }
        const QColor color = widget->palette().color(QPalette::WindowText);
        if (const auto ink = inkOf(color); ink && color != inkColor(*ink, window)) {
            faults << "in the other theme's shade: " + describeWidget(widget);
        }
        const QWidget* parent = widget->parentWidget();
        if (parent->layout() == nullptr || widget->size().isEmpty()) {
            continue;
        }
        if (!parent->rect().contains(widget->geometry())) {
            faults << "outside its parent: " + describeWidget(widget);
        }
        for (const QWidget* other : parent->findChildren<QWidget*>(Qt::FindDirectChildrenOnly)) {
            if (other < widget && other->isVisible() && !other->isWindow() &&
                other->geometry().intersects(widget->geometry())) {
                faults << "overlapping: " + describeWidget(widget) + " and " + describeWidget(other);
            }
        }
    }
    return faults;
}

/// Controls that a screen reader cannot name, or that Tab does not reach.
inline QStringList keyboardFaults(QWidget* window) {
    QList<QWidget*> controls = widgetsInView(window);
    controls.removeIf([](const QWidget* widget) {
        return (widget->focusPolicy() & Qt::TabFocus) == 0 || !widget->isEnabled() || widget->focusProxy() != nullptr ||
               qobject_cast<const QScrollArea*>(widget) != nullptr;
    });
    QSet<QWidget*> reached;
    for (qsizetype press = 0; press < 2 * controls.size() + 10; ++press) {
        QTest::keyClick(window->windowHandle(), Qt::Key_Tab);
        reached << QApplication::focusWidget();
    }
    QStringList faults;
    for (QWidget* control : controls) {
        if (QAccessible::queryAccessibleInterface(control)->text(QAccessible::Name).isEmpty()) {
            faults << "unnamed: " + describeWidget(control);
        }
        if (!reached.contains(control)) {
            faults << "out of Tab's reach: " + describeWidget(control);
        }
    }
    return faults;
}

} // namespace headroom::test
