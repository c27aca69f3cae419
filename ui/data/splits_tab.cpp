#include "ui/data/splits_tab.h"

#include "base/text.h"
#include "data/conditions.h"
#include "data/export.h"
#include "runs/output.h"
#include "ui/common/text_table_view.h"
#include "ui/common/widgets.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QFileDialog>
#include <QLabel>
#include <QPushButton>

namespace headroom {
namespace {

/// The folds under the splits, with who is in each.
TextTable splitsAndFolds(const DataView& view) {
    TextTable table = view.parts;
    std::ranges::for_each(table.rows, [](TextTable::Row& row) { row.strong = true; });
    for (TextTable::Row row : view.folds.rows) {
        row.cells.front().insert(0, "fold ");
        table.rows.push_back(std::move(row));
    }
    if (const std::string& column = view.dataset.groupColumn; !column.empty()) {
        table.columns.push_back(printable(column));
        for (TextTable::Row& row : table.rows) {
            row.cells.push_back(row.meaning.substr(row.meaning.starts_with(column + ": ") ? column.size() + 2 : 0));
        }
    }
    return table;
}

} // namespace

SplitsTab::SplitsTab(Workbench& workbench, const std::function<void(const QString&)>& onPick)
    : workbench_(workbench), table_(new TextTableView("splits", tr("Splits and folds"))),
      export_(makeButton(tr("Export as a table…"), "export split", [this] { chooseFile(); })),
      byCorpus_(makeButton(tr("Leave one corpus out"), "fold by corpus", [this] { foldByCorpus(); })),
      status_(makeLabel({}, "split status")) {
    byCorpus_->setToolTip(
        tr("Makes each corpus a fold, in place of the test split. A cross-validation tests each in turn."));
    byCorpus_->hide();
    auto* row = new QHBoxLayout;
    row->addWidget(export_);
    row->addWidget(byCorpus_);
    row->addWidget(status_, 1);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, textLines(this, 0.3), 0, 0);
    layout->addWidget(table_, 1);
    layout->addLayout(row);
    connect(table_, &QTableWidget::cellClicked, this, [this, onPick](int clicked) {
        const auto place = static_cast<std::size_t>(clicked);
        if (place < allParts.size()) {
            onPick(qt(equalityOf("split", std::string(partName(allParts[place])))));
        } else if (place - allParts.size() < view_->split.foldNames.size()) {
            onPick(qt(equalityOf("fold", view_->split.foldNames[place - allParts.size()])));
        }
    });
    const auto showTask = [this] {
        if (task_.isBusy() || !task_.problem().isEmpty()) {
            status_->setText(task_.isBusy() ? task_.activity() : task_.problem());
        }
    };
    connect(&task_, &BackgroundTask::changed, this, showTask);
    connect(&task_, &BackgroundTask::progressed, this, showTask);
}

void SplitsTab::setView(std::shared_ptr<const DataView> view) {
    view_ = std::move(view);
    const bool divided = view_ && !view_->split.parts.empty();
    table_->setTable(divided ? splitsAndFolds(*view_) : TextTable());
    byCorpus_->setVisible(view_ && !view_->dataset.corpusColumn.empty());
    byCorpus_->setEnabled(view_ && workbench_.experiment().data.folds != view_->dataset.corpusColumn);
    status_->setText(divided && view_->depth == Depth::Unread
                         ? tr("The split may change once the headers are read, since it leaves out bad clips.")
                         : tr("The settings on the left decide the split. Click a row to list its clips."));
}

void SplitsTab::setSettled(bool settled) {
    export_->setEnabled(settled && view_ && !view_->split.parts.empty() && view_->depth != Depth::Unread);
}

void SplitsTab::foldByCorpus() {
    workbench_.edit([this](Experiment& changed) {
        DataSettings& own = changed.data;
        own.folds = view_->dataset.corpusColumn;
        own.fold.clear();
        own.test = {};
        own.validation.groups.clear(); // In one fold or another they would be test speakers too.
    });
}

void SplitsTab::chooseFile() {
    QFileDialog dialog(this, tr("Export the split"), {}, tr("Tables (*.tsv *.csv)"));
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix("tsv");
    dialog.selectFile("split.tsv");
    if (dialog.exec() == QDialog::Accepted && view_) {
        exportTo(dialog.selectedFiles().first());
    }
}

void SplitsTab::exportTo(const QString& file) {
    task_.start(tr("Writing the table…"), [this, view = view_, file](const Monitor& monitor) {
        Output(pathOf(file), OutputKind::Split, Output::confirmed).write([&](const fs::path& path) {
            exportSplit(view->dataset, view->split, path, monitor);
        });
        return [this, file, rows = view->dataset.clips.size()] {
            status_->setText(tr("Wrote %1 to %2.").arg(qt(counted(rows, "row")), file));
        };
    });
}

} // namespace headroom
