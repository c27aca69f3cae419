#pragma once

#include "predict/predictions.h"

#include <QAbstractTableModel>

namespace headroom {

/// The rows of a prediction so far, with what every head made of each.
class PredictionModel : public QAbstractTableModel {
public:
    explicit PredictionModel(QWidget* table);

    /// A header starts afresh.
    void add(std::vector<PredictionPart> parts);
    void setUnsureBelow(double threshold);

    [[nodiscard]] const PredictionHeader& header() const { return header_; }
    [[nodiscard]] const std::vector<PredictionRow>& rows() const { return rows_; }
    [[nodiscard]] double unsureBelow() const { return unsureBelow_; }
    /// The first row of that row's clip, and the one after its last.
    [[nodiscard]] std::pair<std::size_t, std::size_t> rowsOfClip(std::size_t row) const;
    /// In lines of text.
    [[nodiscard]] double leastWidthOf(int column) const;

    [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    struct Heading {
        enum class Kind { File, Start, End, Answer, Score, Source };
        QString title;
        Kind kind;
        std::size_t head = 0;
        std::size_t place = 0;
    };

    void reset(PredictionHeader header);
    [[nodiscard]] std::string textOf(const PredictionRow& row, const Heading& heading) const;

    const QWidget* table_;
    PredictionHeader header_;
    std::vector<Heading> headings_;
    std::vector<PredictionRow> rows_;
    double unsureBelow_ = 0;
};

} // namespace headroom
