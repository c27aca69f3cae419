#include "ui/predict/prediction_model.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/units.h"
#include "ui/common/widgets.h"

#include <QWidget>

namespace headroom {

PredictionModel::PredictionModel(QWidget* table) : QAbstractTableModel(table), table_(table) {}

void PredictionModel::reset(PredictionHeader header) {
    using Kind = Heading::Kind;
    beginResetModel();
    header_ = std::move(header);
    rows_.clear();
    headings_ = {{tr("File"), Kind::File}};
    if (header_.isOverTime) {
        headings_.insert(headings_.end(), {{tr("Start"), Kind::Start}, {tr("End"), Kind::End}});
    }
    for (std::size_t head = 0; head < header_.heads.size(); ++head) {
        const PredictedHead& own = header_.heads[head];
        const QString prefix = head == 0 ? QString() : qt(own.name + ": ");
        if (own.givesProbabilities() || own.answer() == Answer::Text) {
            headings_.push_back({prefix + tr("Prediction"), Kind::Answer, head});
        }
        for (std::size_t place = 0; place < own.labels.size(); ++place) {
            const bool isVoice = own.answer() == Answer::Embedding;
            headings_.push_back({prefix + (isVoice ? tr("Similarity to the first voice") : qt(own.labels[place])),
                                 Kind::Score, head, place});
        }
    }
    for (std::size_t place = 0; place < header_.columns.size(); ++place) {
        headings_.push_back({tr("Source: %1").arg(qt(header_.columns[place])), Kind::Source, 0, place});
    }
    endResetModel();
}

void PredictionModel::add(std::vector<PredictionPart> parts) {
    auto first = parts.begin();
    if (first != parts.end() && std::holds_alternative<PredictionHeader>(*first)) {
        reset(std::get<PredictionHeader>(std::move(*first++)));
    }
    if (first == parts.end()) {
        return;
    }
    beginInsertRows({}, rowCount({}), rowCount({}) + static_cast<int>(parts.end() - first) - 1);
    for (; first != parts.end(); ++first) {
        rows_.push_back(std::get<PredictionRow>(std::move(*first)));
    }
    endInsertRows();
}

void PredictionModel::setUnsureBelow(double threshold) {
    unsureBelow_ = threshold;
    if (!rows_.empty()) {
        emit dataChanged(index(0, 0), index(rowCount({}) - 1, columnCount({}) - 1));
    }
}

std::pair<std::size_t, std::size_t> PredictionModel::rowsOfClip(std::size_t row) const {
    const std::size_t clip = rows_[row].clip;
    return {std::ranges::lower_bound(rows_, clip, {}, &PredictionRow::clip) - rows_.begin(),
            std::ranges::upper_bound(rows_, clip, {}, &PredictionRow::clip) - rows_.begin()};
}

double PredictionModel::leastWidthOf(int column) const {
    const Heading& heading = headings_[static_cast<std::size_t>(column)];
    if (heading.kind != Heading::Kind::Answer) {
        return heading.kind == Heading::Kind::File ? 9 : 4.5;
    }
    return header_.heads[heading.head].answer() == Answer::Text ? 45 : 10;
}

int PredictionModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(rows_.size());
}

int PredictionModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(headings_.size());
}

std::string PredictionModel::textOf(const PredictionRow& row, const Heading& heading) const {
    const Prediction& prediction = row.heads[heading.head];
    switch (heading.kind) {
    case Heading::Kind::File:
        return std::string(fileNameOf(row.source.file)) + row.source.segment.suffix();
    case Heading::Kind::Start:
        return formatClock(row.span.start);
    case Heading::Kind::End:
        return formatClock(row.span.end);
    case Heading::Kind::Answer:
        return answerText(prediction, header_.heads[heading.head].answer()) +
               (prediction.isUnsure(unsureBelow_) ? " (unsure)" : "");
    case Heading::Kind::Score:
        return prediction.confidence ? formatPercent(prediction.value(heading.place))
                                     : fmt::format("{:.4g}", prediction.value(heading.place));
    default:
        return row.cells[heading.place];
    }
}

QVariant PredictionModel::data(const QModelIndex& index, int role) const {
    using Kind = Heading::Kind;
    const PredictionRow& row = rows_[static_cast<std::size_t>(index.row())];
    const Heading& heading = headings_[static_cast<std::size_t>(index.column())];
    const Prediction& prediction = row.heads[heading.head];
    const bool isNumber = heading.kind == Kind::Score || heading.kind == Kind::Start || heading.kind == Kind::End;
    if (role == Qt::DisplayRole) {
        return qt(printable(textOf(row, heading)));
    }
    if (role == Qt::ToolTipRole && !isNumber) {
        return plainToolTip(qt(printable(heading.kind == Kind::File ? row.source.name() : textOf(row, heading))));
    }
    if (role == Qt::TextAlignmentRole && isNumber) {
        return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
    }
    if (role == Qt::BackgroundRole && heading.kind == Kind::Score && prediction.confidence) {
        return shadeOf(prediction.value(heading.place), table_);
    }
    if (role == Qt::ForegroundRole && heading.kind == Kind::Answer && prediction.isUnsure(unsureBelow_)) {
        return inkColor(Ink::Orange, table_);
    }
    return {};
}

QVariant PredictionModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation == Qt::Horizontal && role == Qt::DisplayRole && section < columnCount({})) {
        return headings_[static_cast<std::size_t>(section)].title;
    }
    return QAbstractTableModel::headerData(section, orientation, role);
}

} // namespace headroom
