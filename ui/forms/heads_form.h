#pragma once

#include <QWidget>

#include <map>
#include <string>

class QComboBox;

class QVBoxLayout;

namespace headroom {

class Workbench;

/// The settings of each further head, and a list of the data's columns to add one for.
class HeadsForm : public QWidget {
public:
    explicit HeadsForm(Workbench& workbench);

private:
    void addHead(const std::string& column);
    [[nodiscard]] QWidget* makeForm(const std::string& head);
    void refresh();

    Workbench& workbench_;
    QVBoxLayout* layout_;
    QComboBox* columns_;
    std::map<std::string, QWidget*> forms_;
};

} // namespace headroom
