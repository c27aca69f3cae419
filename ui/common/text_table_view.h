#pragma once

#include "base/text_table.h"

#include <QTableWidget>

namespace headroom {

/// With the rows' meanings in a column of their own, if any has one.
TextTable withRemarks(TextTable table, const std::string& heading);

/// A table of figures. Pointing at a row gives its meaning.
class TextTableView : public QTableWidget {
    Q_OBJECT

public:
    /// `fitsRows`: it is as high as its rows, and never scrolls up or down.
    TextTableView(const QString& name, const QString& title, bool fitsRows = false);

    void setTable(TextTable table);
    [[nodiscard]] const TextTable& table() const { return table_; }

private:
    TextTable table_;
    bool fitsRows_;
};

} // namespace headroom
