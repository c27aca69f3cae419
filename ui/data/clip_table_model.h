#pragma once

#include "data/query.h"
#include "ui/state/data_store.h"

#include <QAbstractTableModel>

namespace headroom {

/// A row for each clip that a query gave. Lengths appear as their headers are read.
class ClipTableModel : public QAbstractTableModel {
public:
    explicit ClipTableModel(QWidget* table);

    /// Returns whether the rows and columns are the same as before, so that the selection holds.
    bool setRows(std::shared_ptr<const DataView> view, ClipIds ids);
    [[nodiscard]] const std::shared_ptr<const DataView>& view() const { return view_; }
    [[nodiscard]] const ClipIds& ids() const { return ids_; }
    [[nodiscard]] const std::vector<ClipField>& fields() const { return fields_; }

    [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    const QWidget* table_;
    std::shared_ptr<const DataView> view_;
    std::vector<ClipField> fields_;
    ClipIds ids_;
};

} // namespace headroom
