#pragma once

#include <QWidget>

#include <string>
#include <vector>

class QFormLayout;

namespace headroom {

class Workbench;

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

private:
    void addKey(const std::string& name);

    Workbench& workbench_;
    QFormLayout* layout_;
};

} // namespace headroom
