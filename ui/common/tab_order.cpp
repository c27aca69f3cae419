#include "ui/common/tab_order.h"

#include <QAbstractItemView>
#include <QLayout>
#include <QPlainTextEdit>

namespace headroom {
namespace {

void addWidgetsOf(const QLayout& layout, QList<QWidget*>& widgets) {
    for (int index = 0; QLayoutItem* item = layout.itemAt(index); ++index) {
        if (item->widget() != nullptr) {
            widgets << item->widget();
        } else if (item->layout() != nullptr) {
            addWidgetsOf(*item->layout(), widgets);
        }
    }
}

/// As its layout has them; those outside one, from the top left.
QList<QWidget*> childrenInOrder(const QWidget* parent) {
    QList<QWidget*> placed;
    if (parent->layout() != nullptr) {
        addWidgetsOf(*parent->layout(), placed);
    }
    QList<QWidget*> rest = parent->findChildren<QWidget*>(Qt::FindDirectChildrenOnly);
    rest.removeIf([&](QWidget* child) { return placed.contains(child); });
    std::ranges::sort(rest, {}, [](const QWidget* child) { return std::pair(child->y(), child->x()); });
    return placed + rest;
}

void addTabStops(const QWidget* parent, QList<QWidget*>& stops) {
    for (QWidget* child : childrenInOrder(parent)) {
        if (child->isWindow() || !child->isVisible() || !child->isEnabled()) {
            continue;
        }
        if ((child->focusPolicy() & Qt::TabFocus) != 0 && child->focusProxy() == nullptr) {
            stops << child;
        }
        addTabStops(child, stops);
    }
}

} // namespace

bool moveFocus(QWidget* window, bool forward) {
    QList<QWidget*> stops;
    addTabStops(window, stops);
    if (stops.isEmpty()) {
        return false;
    }
    if (!forward) {
        std::ranges::reverse(stops);
    }
    stops[(stops.indexOf(window->focusWidget()) + 1) % stops.size()]->setFocus(forward ? Qt::TabFocusReason
                                                                                       : Qt::BacktabFocusReason);
    return true;
}

void letTabMoveOn(QWidget* window) {
    for (auto* view : window->findChildren<QAbstractItemView*>()) {
        view->setTabKeyNavigation(false);
    }
    for (auto* editor : window->findChildren<QPlainTextEdit*>()) {
        editor->setTabChangesFocus(true);
    }
}

} // namespace headroom
