#pragma once

#include <QWidget>

#include <memory>

class QLabel;
class QStackedWidget;

namespace headroom {

class BarChart;
class ClipTableModel;
class Workbench;
struct DataPreview;

/// The dataset: its clips, classes and durations, and how it is split.
class DataPage : public QWidget {
public:
    explicit DataPage(Workbench& workbench);

    void chooseTable();
    void chooseFolder();

private:
    QWidget* makeOverview();
    void refreshStatus();
    void refresh();

    Workbench& workbench_;
    std::shared_ptr<const DataPreview> shown_;
    QLabel* status_;
    QLabel* problem_;
    QStackedWidget* body_;
    BarChart* classes_;
    BarChart* durations_;
    ClipTableModel* clips_ = nullptr;
};

} // namespace headroom
