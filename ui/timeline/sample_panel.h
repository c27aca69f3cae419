#pragma once

#include <QWidget>

class QLabel;
class QPushButton;
class QTabWidget;

namespace headroom {

class LengthScatter;
class MachinePlot;
class TextTableView;
class TraceShelf;

/// All that is known of the selected sample, and the charts and the comparison that go with the timeline.
class SamplePanel : public QWidget {
public:
    explicit SamplePanel(TraceShelf& shelf);

    /// The timeline is not empty. Only the tab in view is filled, unless `everyTab`.
    void refresh(bool everyTab = false);
    void showComparison();
    [[nodiscard]] LengthScatter& scatter() const { return *scatter_; }
    [[nodiscard]] MachinePlot& machinePlot() const { return *machinePlot_; }

private:
    enum Tab { Live, Allocator, Length, Machine, Comparison };

    void addTab(const QString& title, std::initializer_list<QWidget*> widgets, QWidget* stretching);
    void fill(int tab);

    TraceShelf& shelf_;
    QLabel* heading_;
    QLabel* clips_;
    QTabWidget* tabs_;
    TextTableView* kinds_;
    TextTableView* owners_;
    QPushButton* mark_;
    QLabel* since_;
    TextTableView* summary_;
    QLabel* meaning_;
    LengthScatter* scatter_;
    TextTableView* around_;
    QLabel* programs_;
    MachinePlot* machinePlot_;
    QLabel* compared_;
    TextTableView* contrasts_;
};

} // namespace headroom
