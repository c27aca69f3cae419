#pragma once

#include "ui/state/background_task.h"

#include <QWidget>

#include <filesystem>

class QComboBox;
class QLabel;
class QPushButton;
class QSplitter;

namespace headroom {

class Forecaster;
class LivePlot;
class LossStrip;
class SamplePanel;
class TimelinePlot;
class TraceShelf;

/// The timeline in view, with its loss below it and its selected sample beside it.
class TimelineView : public QWidget {
public:
    enum class Export { Timeline, Loss, Scatter, Machine, Figures, Step, Session };

    TimelineView(TraceShelf& shelf, Forecaster& forecaster);

    /// A chart as it is zoomed, the figures in view as CSV, the selected step for Perfetto, or the whole trace.
    void exportTo(Export what, const std::filesystem::path& file);

protected:
    void showEvent(QShowEvent* event) override;
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    QLayout* makeToolbar();
    QPushButton* makeExportButton();
    void chooseFile();
    void listSources();
    void refresh();
    void refreshStatus();
    [[nodiscard]] std::array<LivePlot*, 3> timePlots() const;

    TraceShelf& shelf_;
    Forecaster& forecaster_;
    QComboBox* source_;
    QComboBox* other_;
    QPushButton* profile_;
    QList<QWidget*> needingSamples_;
    QLabel* status_;
    QLabel* absence_;
    QSplitter* splitter_;
    TimelinePlot* plot_;
    LossStrip* loss_;
    SamplePanel* panel_;
    BackgroundTask exporting_;
    QString exported_;
};

} // namespace headroom
