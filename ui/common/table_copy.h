#pragma once

class QObject;

namespace headroom {

/// While `owner` lives, Ctrl+C in any table copies its chosen rows and columns under their headings, or all where only
/// one can be chosen. A spreadsheet takes the text cell for cell, and runs none as a formula.
void letTablesCopy(QObject* owner);

} // namespace headroom
