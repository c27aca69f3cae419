#pragma once

#include <QComboBox>
#include <QWheelEvent>

#include <deque>
#include <functional>
#include <string>
#include <vector>

class QGridLayout;
class QLabel;

namespace headroom {

class Workbench;

/// Scrolling a form must not change the boxes that pass under the pointer.
class ChoiceBox : public QComboBox {
protected:
    void wheelEvent(QWheelEvent* event) override { event->ignore(); }
};

/// Leaves a box that has them as it is, with its choice.
void setChoices(QComboBox* box, const QStringList& choices);

/// Editors for some of the experiment's keys, each named after its key. A value that is refused is explained under
/// its editor, and the experiment keeps the last good one.
class KeyForm : public QWidget {
public:
    explicit KeyForm(Workbench& workbench);

    void addHeading(const QString& text);
    void addKeys(const std::vector<std::string>& names);
    /// Every key of a section that is not in `except`.
    void addSection(const std::string& section, const std::vector<std::string>& except = {});
    void addWidget(QWidget* widget);
    /// One that a filter can find by these words, and hide.
    void addWidget(QWidget* widget, const QString& words);
    /// An editor of something that is not a key. Returns its label.
    QLabel* addField(const QString& title, const QString& help, QWidget* editor);

    /// Gets a row's heading, title, key and help, and whether its value is refused or is not the default.
    using Filter = std::function<bool(const QString& words, bool isSet)>;
    /// From now on only the rows that pass are shown, under only their own headings or under none.
    void setFilter(const Filter& filter, bool withHeadings);
    [[nodiscard]] bool showsAnyRow() const;

private:
    struct Row {
        QLabel* heading = nullptr;
        std::vector<QWidget*> parts;
        QString words;
        bool applies = true;
        bool isSet = false;
    };

    void addKey(const std::string& name);
    Row& addRow(std::vector<QWidget*> parts, const QString& words);
    [[nodiscard]] bool shows(const Row& row) const;
    void refreshRow(const Row& row);

    Workbench& workbench_;
    QGridLayout* layout_;       ///< A QFormLayout gives wrapped text too few lines.
    QLabel* heading_ = nullptr; ///< The latest.
    std::deque<Row> rows_;
    Filter filter_;
    bool withHeadings_ = true;
};

} // namespace headroom
