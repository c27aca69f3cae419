#pragma once

// Small pieces that every page uses.

#include <QColor>
#include <QString>

#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

class QLabel;
class QPushButton;
class QScrollArea;
class QTableWidget;
class QTableWidgetItem;
class QWidget;

namespace headroom {

inline QString qt(std::string_view text) {
    return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size()));
}

inline std::filesystem::path pathOf(const QString& text) {
    return text.toStdString();
}

/// Okabe and Ito's colours, which colour-blind readers can tell apart, in the shade that suits the palette.
enum class Ink { Blue, Orange, Green, Red, Grey, Sky, Purple, Yellow };
QColor inkColor(Ink ink, const QWidget* on);
/// The ink that has this colour, in either shade.
std::optional<Ink> inkOf(const QColor& color);
void setTextInk(QWidget* widget, Ink ink);

/// Lengths follow the font, not the pixel grid.
int textLines(const QWidget* widget, double count);

/// Wraps, can be copied, and never takes its text for markup.
QLabel* makeLabel(const QString& text = {}, const QString& name = {});
/// A label for what is wrong. It takes no room while it is empty.
QLabel* makeProblemLabel(const QString& name);
void setTextOrHide(QLabel* label, const QString& text);
QLabel* makeHeading(const QString& text);
QString plainToolTip(const QString& text);

QPushButton* makeButton(const QString& text, const QString& name, const std::function<void()>& onClick);
QScrollArea* makeSidePanel(QWidget* content);
/// A widget that may hide some of its children until it is asked.
class Unfoldable {
public:
    virtual ~Unfoldable() = default;
    virtual void unfold() = 0;
};

/// Turns every tab, opens every fold and scrolls every panel that the widget is in, until it shows.
void reveal(QWidget* widget);
/// A field takes its value when it loses the focus, which a shortcut does not cause.
void commitEdit();
/// Asks, with a button named `verb` and Cancel.
bool userAgrees(QWidget* parent, const QString& title, const QString& text, const QString& verb);
QTableWidget* makeReadOnlyTable(const QString& name);
QTableWidgetItem* makeNumberCell(const QString& text);
/// The darker, the nearer `share` is to 1. Text can be read on it.
QColor shadeOf(double share, const QWidget* on, Ink ink = Ink::Blue);
QTableWidgetItem* makeShadedCell(const QString& text, double share, const QWidget* table, Ink ink = Ink::Blue);

/// A file dialog's filter for audio.
QString audioFileFilter();
/// The line from which QProcess::splitCommand() gives these words.
QString joinCommand(const std::vector<std::string>& words);

} // namespace headroom
