#include "ui/common/table_copy.h"

#include "base/cell_text.h"
#include "ui/common/widgets.h"

#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QKeyEvent>
#include <QTableView>

namespace headroom {
namespace {

/// The rows or the columns to copy.
std::vector<int> copiedSections(const QTableView& table, Qt::Orientation orientation) {
    const bool across = orientation == Qt::Horizontal;
    const QHeaderView& header = *(across ? table.horizontalHeader() : table.verticalHeader());
    const bool takesAll =
        table.selectionMode() == QAbstractItemView::SingleSelection || !table.selectionModel()->hasSelection();
    std::vector<bool> chosen(static_cast<std::size_t>(header.count()), takesAll);
    for (const QItemSelectionRange& range : table.selectionModel()->selection()) {
        std::fill(chosen.begin() + (across ? range.left() : range.top()),
                  chosen.begin() + (across ? range.right() : range.bottom()) + 1, true);
    }
    std::vector<int> sections;
    for (int section = 0; section < header.count(); ++section) {
        if (chosen[static_cast<std::size_t>(section)] && !header.isSectionHidden(section)) {
            sections.push_back(section);
        }
    }
    return sections;
}

std::string copiedText(const QTableView& table) {
    const QAbstractItemModel& model = *table.model();
    const std::vector<int> rows = copiedSections(table, Qt::Vertical);
    const std::vector<int> columns = copiedSections(table, Qt::Horizontal);
    const auto textOf = [](const QVariant& value) { return value.toString().toStdString(); };
    if (rows.size() == 1 && columns.size() == 1) {
        return spellCell(textOf(model.index(rows.front(), columns.front()).data()));
    }
    // Rows that are only numbered have an int there.
    const bool namesRows = model.headerData(0, Qt::Vertical).typeId() == QMetaType::QString;
    std::vector<std::string> cells(namesRows ? 1 : 0);
    for (const int column : columns) {
        cells.push_back(textOf(model.headerData(column, Qt::Horizontal)));
    }
    std::string text = tableLine(cells);
    for (const int row : rows) {
        cells.assign(namesRows ? 1 : 0, textOf(model.headerData(row, Qt::Vertical)));
        for (const int column : columns) {
            cells.push_back(textOf(model.index(row, column).data()));
        }
        text += tableLine(cells);
    }
    return text;
}

class TableCopier final : public QObject {
public:
    using QObject::QObject;

    bool eventFilter(QObject* watched, QEvent* event) override {
        const auto* table = event->type() == QEvent::KeyPress ? qobject_cast<QTableView*>(watched) : nullptr;
        if (table == nullptr || table->model() == nullptr ||
            !static_cast<QKeyEvent*>(event)->matches(QKeySequence::Copy)) {
            return false;
        }
        QApplication::clipboard()->setText(qt(copiedText(*table)));
        return true;
    }
};

} // namespace

void letTablesCopy(QObject* owner) {
    QApplication::instance()->installEventFilter(new TableCopier(owner));
}

} // namespace headroom
