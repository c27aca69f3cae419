#pragma once

#include "predict/predictions.h"

#include <qcustomplot.h>

#include <span>

namespace headroom {

class ClipPlot;
class PredictionModel;

/// A clip's answers over time, under its waveform: a strip for each class, tag or number, and one for words.
class ScoreLane : public QCPLayerable {
public:
    ScoreLane(ClipPlot& plot, const PredictionModel& model);

    /// Shows the clip of that row, and marks the row. Call it again when the model changes.
    void showRow(std::optional<std::size_t> row);
    [[nodiscard]] std::size_t strips() const { return strips_.size(); }

private:
    struct Strip {
        std::size_t head = 0;
        std::size_t score = 0;
        QCPRange range{0, 1};
    };

    [[nodiscard]] std::span<const PredictionRow> rows() const;
    void addStrips(std::size_t head, QCPAxisTickerText& names);
    [[nodiscard]] QRectF boxOf(const PredictionRow& row, TimeSpan span, std::size_t strip) const;
    void drawCell(QCPPainter& painter, const PredictionRow& row, std::size_t strip) const;

    [[nodiscard]] QRect clipRect() const override { return area_->rect(); }
    void applyDefaultAntialiasingHint(QCPPainter* painter) const override { painter->setAntialiasing(false); }
    void draw(QCPPainter* painter) override;

    ClipPlot& plot_;
    const PredictionModel& model_;
    QCPAxisRect* area_;
    std::optional<std::size_t> row_;
    std::vector<Strip> strips_;
};

} // namespace headroom
