#include "ui/common/text_table_view.h"

#include "ui/common/widgets.h"

#include <QHeaderView>

namespace headroom {

TextTable withRemarks(TextTable table, const std::string& heading) {
    if (std::ranges::any_of(table.rows, [](const TextTable::Row& row) { return !row.meaning.empty(); })) {
        table.columns.push_back(heading);
        std::ranges::for_each(table.rows, [](TextTable::Row& row) { row.cells.push_back(row.meaning); });
    }
    return table;
}

TextTableView::TextTableView(const QString& name, const QString& title, bool fitsRows) : fitsRows_(fitsRows) {
    setObjectName(name);
    setAccessibleName(title);
    setEditTriggers(NoEditTriggers);
    setSelectionBehavior(SelectRows);
    setSelectionMode(SingleSelection);
    setHorizontalScrollMode(ScrollPerPixel);
    setTabKeyNavigation(false);
    setWordWrap(false);
    setShowGrid(false);
    setAlternatingRowColors(true);
    setTextElideMode(Qt::ElideMiddle);
    verticalHeader()->hide();
    verticalHeader()->setMinimumSectionSize(textLines(this, 1));
    verticalHeader()->setDefaultSectionSize(textLines(this, 1.35));
    horizontalHeader()->setHighlightSections(false);
    if (fitsRows) {
        setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    }
}

void TextTableView::setTable(TextTable table) {
    table_ = std::move(table);
    setColumnCount(static_cast<int>(table_.columns.size()));
    setRowCount(static_cast<int>(table_.rows.size()));
    QFont bold = font();
    bold.setBold(true);
    const QFontMetrics metrics(bold);
    for (int column = 0; column < columnCount(); ++column) {
        const auto place = static_cast<std::size_t>(column);
        const Qt::Alignment alignment = (column == 0 ? Qt::AlignLeft : Qt::AlignRight) | Qt::AlignVCenter;
        auto* title = new QTableWidgetItem(qt(table_.columns[place]));
        title->setTextAlignment(alignment);
        setHorizontalHeaderItem(column, title);
        int width = fontMetrics().size(0, title->text()).width();
        for (int row = 0; const auto& [cells, meaning, strong] : table_.rows) {
            if (item(row, column) == nullptr) {
                setItem(row, column, new QTableWidgetItem);
            }
            QTableWidgetItem* cell = item(row++, column);
            cell->setText(place < cells.size() ? qt(cells[place]) : QString());
            cell->setTextAlignment(alignment);
            cell->setFont(strong && column == 0 ? bold : font());
            cell->setToolTip(plainToolTip(qt(meaning.empty() ? cells.front() : meaning)));
            width = std::max(width, (strong && column == 0 ? metrics : fontMetrics()).horizontalAdvance(cell->text()));
        }
        setColumnWidth(column, std::min(width + textLines(this, 0.8), textLines(this, 20)));
    }
    if (fitsRows_ && columnCount() > 0) {
        horizontalHeader()->setSectionResizeMode(0, QHeaderView::Stretch);
        setFixedHeight(horizontalHeader()->sizeHint().height() + verticalHeader()->length() + 2 * frameWidth());
    }
}

} // namespace headroom
