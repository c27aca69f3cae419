#pragma once

#include "ui/state/workbench.h"

#include <QAbstractTableModel>

namespace headroom {

/// One row per clip. Clips with a problem come first, so that they are seen.
class ClipTableModel : public QAbstractTableModel {
public:
    enum Column { File, Label, Speaker, SplitPart, Seconds, Rate, Problem, ColumnCount };

    explicit ClipTableModel(QWidget* view);

    void setPreview(std::shared_ptr<const DataPreview> preview);

    [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    [[nodiscard]] QString textOf(std::size_t id, int column) const;

    const QWidget* view_;
    std::shared_ptr<const DataPreview> preview_;
    ClipIds order_;
};

} // namespace headroom
