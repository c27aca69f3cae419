#include "ui/data/clip_table_model.h"

#include "base/text.h"
#include "ui/common/widgets.h"

#include <QWidget>

namespace headroom {

ClipTableModel::ClipTableModel(QWidget* table) : QAbstractTableModel(table), table_(table) {}

bool ClipTableModel::setRows(std::shared_ptr<const DataView> view, ClipIds ids) {
    auto fields = view ? shownFields(view->dataset, view->split) : std::vector<ClipField>();
    const bool same = view && view_ && view->dataset.metadata == view_->dataset.metadata &&
                      fields.size() == fields_.size() && ids == ids_;
    if (!same) {
        beginResetModel();
    }
    fields_ = std::move(fields);
    view_ = std::move(view);
    ids_ = std::move(ids);
    if (!same) {
        endResetModel();
    } else if (!ids_.empty()) {
        emit dataChanged(index(0, 0), index(rowCount({}) - 1, columnCount({}) - 1));
    }
    return same;
}

int ClipTableModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(ids_.size());
}

int ClipTableModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(fields_.size());
}

QVariant ClipTableModel::data(const QModelIndex& index, int role) const {
    const Clip& clip = view_->dataset.clips[ids_[static_cast<std::size_t>(index.row())]];
    const ClipField& field = fields_[static_cast<std::size_t>(index.column())];
    const bool isFile = field.kind() == ClipField::Kind::File;
    if (role == Qt::DisplayRole) {
        return qt(printable(isFile ? clip.fileName() : field.text(clip).substr(0, 200)));
    }
    if (role == Qt::ToolTipRole) {
        const std::string whole = isFile ? clip.name() : std::string(field.text(clip).substr(0, 2000));
        return whole.empty() && clip.usable()
                   ? QString()
                   : plainToolTip(qt(printable(clip.usable() ? whole : clip.problemMessage())));
    }
    if (role == Qt::ForegroundRole && !clip.usable()) {
        return inkColor(isFault(clip.problem) ? Ink::Red : Ink::Grey, table_);
    }
    if (role == Qt::TextAlignmentRole && field.needsAudio()) {
        return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
    }
    return {};
}

QVariant ClipTableModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (role != Qt::DisplayRole || orientation != Qt::Horizontal || section >= std::ssize(fields_)) {
        return {};
    }
    return qt(printable(fields_[static_cast<std::size_t>(section)].name()));
}

} // namespace headroom
