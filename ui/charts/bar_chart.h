#pragma once

#include "ui/common/widgets.h"

#include <qcustomplot.h>

namespace headroom {

/// Counts by category, as horizontal bars that may be stacked. It scrolls when they do not all fit.
class BarChart : public QCustomPlot {
    Q_OBJECT

public:
    /// The patterns tell apart more classes than there are inks, in grey too.
    struct Fill {
        enum class Pattern { Solid, Stripes, Dots };
        Ink ink = Ink::Grey;
        Pattern pattern = Pattern::Solid;
        auto operator<=>(const Fill&) const = default; // NOLINT(modernize-use-nullptr): it sees a 0.
    };
    struct Piece {
        double count = 0;
        Fill fill;
        QString name;   ///< Empty for a bar of one piece.
        QString search; ///< What a click on it looks for.
    };
    struct Bar {
        QString name;
        QString search;
        std::vector<Piece> pieces;

        [[nodiscard]] double count() const;
    };

    explicit BarChart(const QString& name);

    /// `whyNone` stands in place of the bars if there are none.
    void setBars(const QString& title, std::vector<Bar> bars, const QString& whyNone);
    [[nodiscard]] const std::vector<Bar>& bars() const { return bars_; }
    /// The height at which so many bars are in view.
    [[nodiscard]] int heightFor(int bars) const;

signals:
    void picked(const QString& search);

protected:
    bool event(QEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;

private:
    /// Beside its pieces, the whole of a bar's row stands for the bar, so that the smallest can be clicked.
    [[nodiscard]] std::optional<Piece> pieceAt(QPointF point) const;
    [[nodiscard]] int rowsInView() const;
    [[nodiscard]] QBrush brushOf(Fill fill) const;
    void rebuild();

    QString title_;
    std::vector<Bar> bars_;
    int firstRow_ = 0;
    QCPTextElement* heading_;
    QCPItemText* whyNone_;
};

} // namespace headroom
