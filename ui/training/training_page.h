#pragma once

#include <QWidget>

class QPlainTextEdit;
class QTabWidget;

namespace headroom {

class HeadCharts;
class RankLanes;
class RunCharts;
class RunController;
class TraceShelf;
class Workbench;

/// The training settings, beside the run's verdict, charts and messages.
class TrainingPage : public QWidget {
public:
    TrainingPage(Workbench& workbench, const RunController& run, TraceShelf& shelf);

private:
    /// The few settings that matter most, above a fold with the rest.
    QWidget* makeForm(Workbench& workbench);
    QWidget* makeRunsFolderRow(Workbench& workbench);
    QLayout* makeChartTools();
    void refresh();

    const RunController& run_;
    RunCharts* charts_;
    HeadCharts* heads_;
    RankLanes* lanes_;
    QTabWidget* views_;
    QPlainTextEdit* log_;
    std::size_t linesShown_ = 0;
};

} // namespace headroom
