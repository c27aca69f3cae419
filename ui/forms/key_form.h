#pragma once

#include <QComboBox>
#include <QWheelEvent>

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
    /// An editor of something that is not a key. Returns its label.
    QLabel* addField(const QString& title, const QString& help, QWidget* editor);

private:
    void addKey(const std::string& name);

    Workbench& workbench_;
    QGridLayout* layout_; ///< A QFormLayout gives wrapped text too few lines.
};

} // namespace headroom
