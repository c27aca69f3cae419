#pragma once

#include "ui/state/workbench.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QTableWidget;

namespace headroom {

/// The top of the source as it was read, with the role of each column and the means to change it.
class ColumnsTab : public QWidget {
public:
    explicit ColumnsTab(Workbench& workbench);

private:
    void askForPathForm();
    void refresh();
    /// `roles` has the roles of each column, by its name.
    void fillTable(const SheetPreview& preview, const std::map<std::string, QStringList>& roles);

    Workbench& workbench_;
    std::vector<QComboBox*> boxes_;
    QLabel* origin_;
    QTableWidget* table_;
    std::shared_ptr<const SheetPreview> preview_;
    std::shared_ptr<const Sheet> sheet_;
};

} // namespace headroom
