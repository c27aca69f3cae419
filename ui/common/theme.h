#pragma once

class QWidget;

namespace headroom {

enum class Theme { System, Light, Dark };

/// For the whole program.
void applyTheme(Theme theme);
/// Gives the texts and table cells that have an ink the shade that suits the present palette.
void renewInks(QWidget* root);

} // namespace headroom
