#include "ui/data/clip_table_model.h"

#include "ui/common/widgets.h"

#include <QWidget>

#include <numeric>

namespace headroom {

ClipTableModel::ClipTableModel(QWidget* view) : QAbstractTableModel(view), view_(view) {}

void ClipTableModel::setPreview(std::shared_ptr<const DataPreview> preview) {
    beginResetModel();
    preview_ = std::move(preview);
    order_.resize(preview_ ? preview_->dataset.clips.size() : 0);
    std::iota(order_.begin(), order_.end(), 0);
    std::stable_partition(order_.begin(), order_.end(),
                          [this](std::size_t id) { return !preview_->dataset.clips[id].usable(); });
    endResetModel();
}

int ClipTableModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(order_.size());
}

int ClipTableModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : ColumnCount;
}

QVariant ClipTableModel::data(const QModelIndex& index, int role) const {
    const std::size_t id = order_[static_cast<std::size_t>(index.row())];
    const Clip& clip = preview_->dataset.clips[id];
    if (role == Qt::DisplayRole) {
        return textOf(id, index.column());
    }
    if (role == Qt::ToolTipRole) {
        return plainToolTip(qt(clip.usable() ? clip.path.string() : clip.problemMessage));
    }
    if (role == Qt::ForegroundRole && !clip.usable()) {
        return inkColor(Ink::Red, view_);
    }
    if (role == Qt::TextAlignmentRole && (index.column() == Seconds || index.column() == Rate)) {
        return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
    }
    return {};
}

QVariant ClipTableModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (role != Qt::DisplayRole || orientation != Qt::Horizontal) {
        return {};
    }
    return QStringList{tr("File"),    tr("Label"),    tr("Speaker"), tr("Split"),
                       tr("Seconds"), tr("Rate, Hz"), tr("Problem")}
        .value(section);
}

QString ClipTableModel::textOf(std::size_t id, int column) const {
    const Clip& clip = preview_->dataset.clips[id];
    const bool read = clip.audio.sampleRate > 0;
    switch (column) {
    case File:
        return qt(clip.path.filename().string());
    case Label:
        return qt(clip.label);
    case Speaker:
        return qt(clip.group);
    case SplitPart:
        return preview_->parts[id] ? qt(partName(*preview_->parts[id])) : QString();
    case Seconds:
        return read ? QString::number(clip.audio.seconds(), 'f', 2) : QString();
    case Rate:
        return read ? QString::number(clip.audio.sampleRate) : QString();
    default:
        return qt(clip.problem).replace('_', ' ');
    }
}

} // namespace headroom
