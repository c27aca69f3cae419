#pragma once

#include "analysis/workspace.h"
#include "base/text_table.h"

#include <QAbstractTableModel>
#include <QTableView>

class QSortFilterProxyModel;

namespace headroom {

/// A row for each run: its figures, its notes, and the settings in which the runs differ.
class RunListModel : public QAbstractTableModel {
public:
    enum Column { Name, State, Validation, Test, Peak, Time, Disk, CaveatKinds, Notes, FirstSetting };
    static constexpr int sortRole = Qt::UserRole;

    void setRuns(std::vector<RunEntry> runs);
    [[nodiscard]] const std::vector<RunEntry>& runs() const { return runs_; }
    /// A swatch beside a run's name.
    void setColors(std::map<fs::path, QColor> colors);

    [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    std::vector<RunEntry> runs_;
    TextTable table_;
    std::map<fs::path, QColor> colors_;
};

/// Sorts and searches the runs, and keeps the user's choice among them while they change.
class RunList : public QTableView {
    Q_OBJECT

public:
    RunList();

    void setRuns(std::vector<RunEntry> runs);
    [[nodiscard]] const std::vector<RunEntry>& runs() const { return model_.runs(); }
    void setSearch(const QString& words);
    /// Those that the search leaves, from the top down.
    [[nodiscard]] std::vector<RunEntry> shown() const;
    /// In the order in which they were chosen.
    [[nodiscard]] std::vector<RunEntry> chosen() const;
    /// A folder that is not listed yet is chosen when it comes.
    void choose(std::vector<fs::path> folders);

signals:
    /// The runs, the search or the choice.
    void changed();

private:
    [[nodiscard]] const RunEntry& runAt(int row) const;
    void markChoice();
    void readChoice();
    void announce();

    RunListModel model_;
    QSortFilterProxyModel* sorted_;
    std::vector<fs::path> choice_;
    std::map<int, int> widths_; ///< That the columns last needed.
    bool marking_ = false;
};

} // namespace headroom
