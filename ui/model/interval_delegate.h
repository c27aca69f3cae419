#pragma once

#include <QStyledItemDelegate>

namespace headroom {

/// Draws a cell as its text, and beside that a dot between two whiskers.
class IntervalDelegate : public QStyledItemDelegate {
public:
    /// Places on the column's axis, from 0 to 1.
    struct Interval {
        double low = 0;
        double mean = 0;
        double high = 0;
        double best = 0; ///< A line through every row marks it.
        bool isBest = false;
    };
    static constexpr int intervalRole = Qt::UserRole + 2;

    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
};

} // namespace headroom
