#include "ui/workspace/run_list.h"

#include "analysis/run_tables.h"
#include "base/text.h"
#include "runs/resume.h"
#include "ui/workspace/run_plots.h"

#include <QHeaderView>
#include <QSortFilterProxyModel>
#include <QStyledItemDelegate>

#include <utility>

namespace headroom {
namespace {

/// So that the runs' colours show on a selected row.
class PaleSelection : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
        QStyledItemDelegate::initStyleOption(option, index);
        const QColor full = option->palette.color(QPalette::Highlight);
        const QColor base = option->palette.color(QPalette::Base);
        const auto mixed = [&](int (QColor::*part)() const) { return ((full.*part)() + 3 * (base.*part)()) / 4; };
        option->palette.setColor(QPalette::Highlight,
                                 {mixed(&QColor::red), mixed(&QColor::green), mixed(&QColor::blue)});
        option->palette.setColor(QPalette::HighlightedText, option->palette.color(QPalette::Text));
    }
};

class RunSorter : public QSortFilterProxyModel {
public:
    using QSortFilterProxyModel::QSortFilterProxyModel;

protected:
    [[nodiscard]] bool lessThan(const QModelIndex& left, const QModelIndex& right) const override {
        const QVariant one = left.data(RunListModel::sortRole);
        const QVariant other = right.data(RunListModel::sortRole);
        if (one.isValid() != other.isValid() || one.isValid()) { // What is no number comes last, either way.
            return one.isValid() && other.isValid() ? one.toDouble() < other.toDouble()
                                                    : one.isValid() == (sortOrder() == Qt::AscendingOrder);
        }
        return naturalLess(left.data().toString().toStdString(), right.data().toString().toStdString());
    }
};

/// The style would tint a plain colour in a chosen row.
QVariant swatchOf(const QColor& color) {
    QPixmap square(32, 32);
    square.fill(color);
    QIcon icon(square);
    icon.addPixmap(square, QIcon::Selected);
    return icon;
}

} // namespace

void RunListModel::setRuns(std::vector<RunEntry> runs) {
    std::vector<std::string> keys = differingKeys(runs);
    // What people vary comes before what only says where a run's data and memory were.
    std::stable_partition(keys.begin(), keys.end(),
                          [](const std::string& key) { return !key.starts_with("data.") && !isMachineKey(key); });
    TextTable table = runTable(runs);
    table.columns.insert(table.columns.end(), {"Caveats", "Notes"});
    table.columns.insert(table.columns.end(), keys.begin(), keys.end());
    for (std::size_t place = 0; TextTable::Row & row : table.rows) {
        std::vector<std::string> kinds;
        for (const Caveat& caveat : runs[place].caveats) {
            std::ranges::replace(kinds.emplace_back(printable(caveat.kind)), '_', ' ');
        }
        row.cells.insert(row.cells.end(), {listed(kinds), row.meaning});
        std::ranges::transform(keys, std::back_inserter(row.cells),
                               [&](const std::string& key) { return settingOf(runs[place], key); });
        ++place;
    }
    const bool sameShape =
        table.columns == table_.columns && std::ranges::equal(runs, runs_, {}, &RunEntry::folder, &RunEntry::folder);
    if (!sameShape) {
        beginResetModel();
    }
    runs_ = std::move(runs);
    table_ = std::move(table);
    if (!sameShape) {
        endResetModel();
    } else if (!runs_.empty()) {
        emit dataChanged(index(0, 0), index(rowCount({}) - 1, columnCount({}) - 1));
    }
}

void RunListModel::setColors(std::map<fs::path, QColor> colors) {
    colors_ = std::move(colors);
}

int RunListModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(runs_.size());
}

int RunListModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(table_.columns.size());
}

QVariant RunListModel::data(const QModelIndex& index, int role) const {
    const RunEntry& run = runs_[static_cast<std::size_t>(index.row())];
    const auto column = static_cast<std::size_t>(index.column());
    const std::string& text = table_.rows[static_cast<std::size_t>(index.row())].cells[column];
    const bool isFigure = column >= Validation && column <= Disk;
    switch (role) {
    case Qt::DisplayRole:
        return qt(text);
    case Qt::ToolTipRole:
        if (column == Name) {
            return plainToolTip(qt(printable(run.folder.string()) + "\n" + run.created));
        }
        if (column == Validation || column == Test || column == CaveatKinds) {
            return plainToolTip(qt(metricInfo(run.metric).title + ("\n" + describeCaveats(run.caveats))).trimmed());
        }
        return text.empty() ? QVariant() : plainToolTip(qt(column == State && !run.detail.empty() ? run.detail : text));
    case Qt::TextAlignmentRole:
        return static_cast<int>((isFigure ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter);
    case Qt::DecorationRole:
        return column == Name
                   ? swatchOf(colors_.contains(run.folder) ? colors_.at(run.folder) : QColor(Qt::transparent))
                   : QVariant();
    case sortRole: {
        const std::array figures{run.validation, run.test.mean, static_cast<double>(run.peakBytes), run.seconds,
                                 static_cast<double>(run.diskBytes)};
        const double value = isFigure ? figures[column - Validation] : parseNumber(text).value_or(notANumber);
        return std::isfinite(value) ? QVariant(value) : QVariant();
    }
    default:
        return {};
    }
}

QVariant RunListModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal || section < 0 || section >= columnCount({})) {
        return {};
    }
    if (role == Qt::TextAlignmentRole) {
        return static_cast<int>((section >= Validation && section <= Disk ? Qt::AlignRight : Qt::AlignLeft) |
                                Qt::AlignVCenter);
    }
    return role == Qt::DisplayRole ? QVariant(qt(table_.columns[static_cast<std::size_t>(section)])) : QVariant();
}

RunList::RunList() : sorted_(new RunSorter(this)) {
    setObjectName("run list");
    setAccessibleName(tr("Runs"));
    sorted_->setSourceModel(&model_);
    sorted_->setFilterKeyColumn(-1);
    sorted_->setFilterCaseSensitivity(Qt::CaseInsensitive);
    setModel(sorted_);
    setSelectionBehavior(SelectRows);
    setHorizontalScrollMode(ScrollPerPixel);
    setTabKeyNavigation(false);
    setWordWrap(false);
    setShowGrid(false);
    setAlternatingRowColors(true);
    setItemDelegate(new PaleSelection(this));
    setTextElideMode(Qt::ElideMiddle);
    setIconSize({textLines(this, 0.7), textLines(this, 0.7)});
    verticalHeader()->hide();
    verticalHeader()->setMinimumSectionSize(textLines(this, 1));
    verticalHeader()->setDefaultSectionSize(textLines(this, 1.35));
    horizontalHeader()->setHighlightSections(false);

    horizontalHeader()->setResizeContentsPrecision(100);
    horizontalHeader()->setSortIndicator(-1, Qt::DescendingOrder);
    horizontalHeader()->setSortIndicatorClearable(true);
    setSortingEnabled(true);
    connect(selectionModel(), &QItemSelectionModel::selectionChanged, this, &RunList::readChoice);
}

void RunList::setRuns(std::vector<RunEntry> runs) {
    marking_ = true;
    model_.setRuns(std::move(runs));
    for (int column = 0; column < sorted_->columnCount(); ++column) {
        const int needed = std::min(
            std::max(sizeHintForColumn(column) + textLines(this, 0.6), horizontalHeader()->sectionSizeHint(column)),
            textLines(this, column == RunListModel::Name ? 28 : 14));
        if (std::exchange(widths_[column], needed) != needed) {
            setColumnWidth(column, needed);
        } // Else it may be the user's.
    }
    markChoice();
}

void RunList::setSearch(const QString& words) {
    marking_ = true;
    sorted_->setFilterFixedString(words.trimmed());
    markChoice();
}

const RunEntry& RunList::runAt(int row) const {
    return runs()[static_cast<std::size_t>(sorted_->mapToSource(sorted_->index(row, 0)).row())];
}

std::vector<RunEntry> RunList::shown() const {
    std::vector<RunEntry> entries;
    entries.reserve(runs().size());
    for (int row = 0; row < sorted_->rowCount(); ++row) {
        entries.push_back(runAt(row));
    }
    return entries;
}

std::vector<RunEntry> RunList::chosen() const {
    std::map<fs::path, const RunEntry*> marked;
    for (const QModelIndex& index : selectionModel()->selectedRows()) {
        marked[runAt(index.row()).folder] = &runAt(index.row());
    }
    std::vector<RunEntry> entries;
    for (const fs::path& folder : choice_) {
        if (marked.contains(folder)) {
            entries.push_back(*marked[folder]);
        }
    }
    return entries;
}

void RunList::choose(std::vector<fs::path> folders) {
    choice_ = std::move(folders);
    markChoice();
    if (const QModelIndexList rows = selectionModel()->selectedRows(); !rows.isEmpty()) {
        scrollTo(rows.first());
    }
}

void RunList::markChoice() {
    const std::set<fs::path> wanted(choice_.begin(), choice_.end());
    QItemSelection rows;
    for (int row = 0; row < sorted_->rowCount(); ++row) {
        if (wanted.contains(runAt(row).folder)) {
            rows.select(sorted_->index(row, 0), sorted_->index(row, sorted_->columnCount() - 1));
        }
    }
    marking_ = true;
    selectionModel()->select(rows, QItemSelectionModel::ClearAndSelect);
    marking_ = false;
    announce();
}

void RunList::readChoice() {
    if (marking_) {
        return;
    }
    std::vector<fs::path> marked;
    for (const QModelIndex& index : selectionModel()->selectedRows()) {
        marked.push_back(runAt(index.row()).folder);
    }
    const std::set<fs::path> before(choice_.begin(), choice_.end());
    std::erase_if(choice_, [now = std::set(marked.begin(), marked.end())](const fs::path& folder) {
        return !now.contains(folder);
    });
    std::ranges::copy_if(marked, std::back_inserter(choice_),
                         [&](const fs::path& folder) { return !before.contains(folder); });
    announce();
}

void RunList::announce() {
    std::map<fs::path, QColor> colors;
    for (const RunEntry& run : chosen()) {
        if (colors.size() < runInks.size()) {
            colors.emplace(run.folder, inkColor(runInks[colors.size()], this));
        }
    }
    model_.setColors(std::move(colors));
    viewport()->update();
    emit changed();
}

} // namespace headroom
