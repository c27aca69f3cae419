#pragma once

#include "analysis/probe.h"
#include "memory/planner/forecast.h"

#include <QTableWidget>

namespace headroom {

/// A picture of the model, input at the bottom: one row per block, with its freeze toggle, its tap marker and what
/// it holds. Rows above the top tap are greyed out, as they are never loaded.
class LayerPicker : public QTableWidget {
    Q_OBJECT

public:
    enum Column { Name, Freeze, Tap, Score, Peak, Time, Weights, Memory, Activations, Device, Role, ColumnCount };

    LayerPicker();

    void setModelShape(const ModelPlan& plan);
    /// Follows setModelShape(). It takes null while there is no forecast.
    void setForecast(const Forecast* forecast);
    /// The same. While there is a probe, each tap's score, peak and time take the place of the weights.
    void setProbe(const LayerProbe* probe, const std::vector<TapCost>& costs);
    [[nodiscard]] int rowOf(Block block) const;

signals:
    /// The user asks for another selection.
    void picked(const headroom::Selection& selection);

protected:
    void keyPressEvent(QKeyEvent* event) override;

private:
    void fillRow(Block block, std::int64_t weights);
    void fillBars(Column column, const std::map<Block, std::int64_t>& bytes, std::int64_t largest);
    void fillPlacement(const ParallelPlan* parallelPlan);
    void fillScores(const LayerProbe& probe);
    void toggle(int row, int column);

    Selection selection_;
    std::vector<HeadLayout> heads_; ///< A click moves the taps of the first.
    std::vector<Block> blocks_;     ///< Of each row.
};

} // namespace headroom
