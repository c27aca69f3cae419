#pragma once

#include <QString>

class QWidget;

namespace headroom {

/// Marks the window in the task bar, and has the desktop show a message if it offers that.
void notifyDesktop(QWidget* window, const QString& title, const QString& text);

} // namespace headroom
