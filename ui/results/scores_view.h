#pragma once

#include "base/text_table.h"
#include "data/caveats.h"
#include "runs/events.h"
#include "ui/state/background_task.h"

#include <QWidget>

class QCPGraph;
class QLabel;
class QTableWidget;
class QTabWidget;

namespace headroom {

class LivePlot;
class ScoredClipsView;
class TextTableView;
struct ScoreSheet;

/// Held-out scores with their intervals, by class, speaker and fold, beside the clips behind them. It hides what a task
/// lacks.
class ScoresView : public QWidget {
public:
    /// `prefix` starts the names of its widgets.
    explicit ScoresView(const QString& prefix = {});

    /// Reads a run, a cross-validation or a table of scores in the background. `whose` names a table's clips.
    void showScoresOf(const std::filesystem::path& source, const QString& whose = {},
                      const std::optional<Caveats>& known = {});
    void showNothing(const QString& why = {});
    // What a table of scores does not hold.
    void setColumns(const Scores& scores);
    void setTapWeights(const RunSummary& summary);

private:
    TextTableView* addTable(const QString& name, const QString& title);
    void setTabShown(QWidget* tab, bool shown);
    void fill(TextTableView* view, TextTable table);
    void setSheet(const std::shared_ptr<const ScoreSheet>& sheet);

    QLabel* title_;
    QWidget* body_;
    QTabWidget* tabs_;
    QTableWidget* confusion_;
    TextTableView* estimates_;
    TextTableView* classes_;
    TextTableView* edits_;
    TextTableView* commonErrors_;
    TextTableView* groups_;
    TextTableView* folds_;
    TextTableView* columns_;
    LivePlot* tapPlot_;
    QCPGraph* taps_;
    ScoredClipsView* clips_;
    std::vector<std::string> labels_;
    BackgroundTask reading_;
};

} // namespace headroom
