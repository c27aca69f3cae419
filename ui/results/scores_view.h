#pragma once

#include "base/text_table.h"
#include "data/caveats.h"
#include "runs/events.h"
#include "ui/state/background_task.h"

#include <QWidget>

class QCPGraph;
class QComboBox;
class QLabel;
class QTabWidget;

namespace headroom {

class ConfusionView;
class LivePlot;
class ScoredClipsView;
class TextTableView;
class Workbench;
struct ScoreSheet;

/// Held-out scores with their intervals, by class, corpus, speaker and fold, beside the clips behind them. It hides
/// what a task lacks.
class ScoresView : public QWidget {
public:
    /// `prefix` starts the names of its widgets.
    explicit ScoresView(Workbench& workbench, const QString& prefix = {});

    /// Reads a run, a cross-validation or a table of scores in the background. `whose` names a table's clips.
    void showScoresOf(const std::filesystem::path& source, const QString& whose = {},
                      const std::optional<Caveats>& known = {});
    void showNothing(const QString& why = {});
    /// The further head whose scores are shown. Empty for the first, or the only one.
    [[nodiscard]] const std::string& head() const { return head_; }
    /// `then` is called once the user has chosen another.
    void onHeadChosen(const std::function<void()>& then);
    using Headline = std::function<void(const ScoreSheet& sheet, const std::string& metric, const QString& whose)>;
    /// From now on `headline` shows the main score, and the title leaves it out.
    void leaveHeadlineTo(const Headline& headline) { headline_ = headline; }
    // What a table of scores does not hold.
    void setColumns(const Scores& scores);
    void setTapWeights(const RunHead& head);

private:
    TextTableView* addTable(const QString& name, const QString& title);
    void setTabShown(QWidget* tab, bool shown);
    void fill(TextTableView* view, TextTable table);
    void setSheet(const std::shared_ptr<const ScoreSheet>& sheet);
    void setHeads(const std::vector<std::string>& names);

    QLabel* headsTitle_;
    QComboBox* heads_;
    QLabel* title_;
    QWidget* body_;
    QTabWidget* tabs_;
    ConfusionView* confusion_;
    TextTableView* estimates_;
    TextTableView* classes_;
    TextTableView* edits_;
    TextTableView* commonErrors_;
    TextTableView* corpora_;
    TextTableView* groups_;
    TextTableView* folds_;
    TextTableView* columns_;
    LivePlot* tapPlot_;
    QCPGraph* taps_;
    ScoredClipsView* clips_;
    std::vector<std::string> labels_;
    std::filesystem::path run_; ///< The last run or cross-validation that was shown.
    std::string head_;
    Headline headline_;
    BackgroundTask reading_;
};

} // namespace headroom
