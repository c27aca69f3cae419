#pragma once

#include "ui/common/widgets.h"

#include <QWidget>

namespace headroom {

/// A rounded panel that lifts its content off the page.
class Card : public QWidget {
public:
    /// Text fields need the window's colour behind them.
    explicit Card(QPalette::ColorRole fill = QPalette::Base) : fill_(fill) {}

    /// Tints it, and gives it a stripe of that ink.
    void setAccent(std::optional<Ink> ink);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QPalette::ColorRole fill_;
    std::optional<Ink> accent_;
};

/// Bold, and `scale` times the usual size. It does not wrap.
QLabel* makeFigure(const QString& name, double scale);
/// Grey, for what explains a figure.
QLabel* makeCaption(const QString& text = {}, const QString& name = {});

} // namespace headroom
