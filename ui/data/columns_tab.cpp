#include "ui/data/columns_tab.h"

#include "base/text.h"
#include "experiment/keys.h"
#include "ui/common/widgets.h"
#include "ui/forms/key_form.h"

#include <QGridLayout>
#include <QHeaderView>
#include <QInputDialog>
#include <QLabel>
#include <QTableWidget>

namespace headroom {
namespace {

struct ColumnRole {
    const char* key;
    const char* title;
    Roles::Column Roles::*column;
    bool mayBeNone;
};

constexpr std::array columnRoles{ColumnRole{"data.path_column", "Path", &Roles::path, false},
                                 ColumnRole{"data.label", "Label", &Roles::label, false},
                                 ColumnRole{"data.group", "Speaker", &Roles::group, true},
                                 ColumnRole{"data.split_column", "Split", &Roles::split, true},
                                 ColumnRole{"data.start_column", "Start", &Roles::start, true},
                                 ColumnRole{"data.end_column", "End", &Roles::end, true}};

/// The first item, which has no data, leaves the column to the guess.
void fillBox(QComboBox& box, const ColumnRole& role, const Json& setting, const std::string& taken,
             const std::vector<std::string>& columns) {
    const bool guessed = setting.is_null();
    box.clear();
    box.addItem(guessed && !taken.empty() ? QObject::tr("%1 (guessed)").arg(qt(printable(taken)))
                                          : (guessed ? QObject::tr("none found") : QObject::tr("guess")));
    if (role.mayBeNone) {
        box.addItem(QObject::tr("none"), QString(""));
    }
    for (const std::string& column : columns) {
        box.addItem(qt(printable(column)), qt(column));
    }
    const bool isMade = !guessed && setting.get<std::string>().find('{') != std::string::npos;
    if (role.column == &Roles::path) { // This item has no data either.
        box.addItem(isMade ? qt(printable(setting.get<std::string>())) : QObject::tr("template…"));
    }
    if (isMade && role.column == &Roles::path) {
        box.setCurrentIndex(box.count() - 1);
    } else if (!guessed) {
        const QString name = qt(taken.empty() ? setting.get<std::string>() : taken);
        if (box.findData(name) < 1) {
            box.addItem(QObject::tr("%1 (missing)").arg(name), name);
        }
        box.setCurrentIndex(name.isEmpty() ? 1 : box.findData(name));
    }
}

} // namespace

ColumnsTab::ColumnsTab(Workbench& workbench)
    : workbench_(workbench), origin_(makeLabel({}, "preview origin")), table_(makeReadOnlyTable("preview")) {
    auto* layout = new QGridLayout(this);
    layout->setContentsMargins(0, textLines(this, 0.3), 0, 0);
    layout->setVerticalSpacing(textLines(this, 0.2));
    for (const ColumnRole& role : columnRoles) {
        const int place = static_cast<int>(boxes_.size());
        QComboBox* box = boxes_.emplace_back(new ChoiceBox);
        box->setObjectName(role.key);
        box->setAccessibleName(qt(keyNamed(role.key).title));
        box->setToolTip(plainToolTip(qt(keyNamed(role.key).wholeHelp() + "\n" + role.key)));
        box->setWhatsThis(box->toolTip());
        box->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
        connect(box, &QComboBox::activated, this, [this, box, key = role.key](int index) {
            if (index > 0 && !box->itemData(index).isValid()) {
                askForPathForm();
                return;
            }
            workbench_.set(key, index == 0 ? Json() : Json(box->itemData(index).toString().toStdString()));
        });
        layout->addWidget(new QLabel(tr(role.title)), 0, place);
        layout->addWidget(box, 1, place);
        layout->setColumnStretch(place, 1);
    }
    table_->setAccessibleName(tr("The first rows of the source"));
    table_->setSelectionMode(QAbstractItemView::NoSelection);
    table_->verticalHeader()->hide();
    table_->horizontalHeader()->setSectionResizeMode(QHeaderView::Interactive);
    table_->horizontalHeader()->setMaximumSectionSize(textLines(this, 20));
    layout->addWidget(table_, 2, 0, 1, -1);
    layout->addWidget(origin_, 3, 0, 1, -1);
    layout->setRowStretch(2, 1);
    connect(&workbench, &Workbench::dataChanged, this, &ColumnsTab::refresh);
}

void ColumnsTab::askForPathForm() {
    auto* dialog = new QInputDialog(this);
    dialog->setObjectName("path form");
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(tr("Path template"));
    dialog->setLabelText(tr("Write each column in braces, as in fold{fold}/{id}.wav"));
    dialog->setTextValue(qt(workbench_.experiment().data.pathColumn));
    connect(dialog, &QDialog::finished, this, [this, dialog](int result) {
        if (result == QDialog::Accepted) {
            workbench_.set("data.path_column", dialog->textValue().toStdString());
        }
        preview_.reset(); // The box shows the setting again.
        refresh();
    });
    dialog->open();
}

void ColumnsTab::refresh() {
    const auto view = workbench_.data();
    const auto sheet = view ? view->dataset.sheets.front() : nullptr;
    if (preview_ == workbench_.dataStore().preview() && sheet_ == sheet) {
        return;
    }
    preview_ = workbench_.dataStore().preview();
    sheet_ = sheet;
    // A name pattern adds columns once the roles are settled.
    const SheetPreview shown = sheet ? previewOf(*sheet) : (preview_ ? *preview_ : SheetPreview());
    std::map<std::string, QStringList> roles;
    for (std::size_t i = 0; i < columnRoles.size(); ++i) {
        const ColumnRole& role = columnRoles[i];
        const std::string taken = sheet ? sheet->nameOf(sheet->roles.*role.column) : "";
        fillBox(*boxes_[i], role, keyNamed(role.key).read(workbench_.experiment(), {}), taken, shown.columns);
        const bool isForTables = i == 0 || i >= 4;
        boxes_[i]->setEnabled(!isForTables || !sheet || !sheet->listsFoundFiles());
        roles[taken] << tr(role.title);
    }
    fillTable(shown, roles);
    origin_->setText(tr("The first rows of %1").arg(qt(printable(shown.file))));
}

void ColumnsTab::fillTable(const SheetPreview& preview, const std::map<std::string, QStringList>& roles) {
    constexpr std::size_t mostColumns = 100;
    table_->clear();
    table_->setColumnCount(static_cast<int>(std::min(preview.columns.size(), mostColumns)));
    table_->setRowCount(static_cast<int>(preview.rows.size()));
    for (int column = 0; column < table_->columnCount(); ++column) {
        const std::string& name = preview.columns[static_cast<std::size_t>(column)];
        const bool used = roles.contains(name);
        auto* title = new QTableWidgetItem(qt(printable(name)) + (used ? " → " + roles.at(name).join(", ") : ""));
        QFont titleFont = font();
        titleFont.setBold(used);
        title->setFont(titleFont);
        table_->setHorizontalHeaderItem(column, title);
        for (int row = 0; const auto& cells : preview.rows) {
            auto* cell = new QTableWidgetItem(qt(printable(cells[static_cast<std::size_t>(column)])));
            cell->setForeground(used ? QBrush() : inkColor(Ink::Grey, this));
            table_->setItem(row++, column, cell);
        }
    }
    table_->resizeColumnsToContents();
}

} // namespace headroom
