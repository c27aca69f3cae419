#pragma once

class QWidget;

namespace headroom {

/// Moves the focus to the next or the previous control in reading order. Qt's own order is that in which widgets were
/// made, which puts those that come with a result last.
bool moveFocus(QWidget* window, bool forward);

/// Has Tab leave tables and text boxes, where arrows move.
void letTabMoveOn(QWidget* window);

} // namespace headroom
