#pragma once

#include <QWidget>

#include <memory>

class QLabel;
class QProgressBar;
class QPushButton;
class QSplitter;
class QTabWidget;

namespace headroom {

class AuditTab;
class ClipList;
class ColumnsTab;
class FixesTab;
class LengthTab;
class MapTab;
class OverviewTab;
class RunController;
class SplitsTab;
class Workbench;
struct DataView;

/// The dataset: its settings on the left, its charts, audit, splits and map above, and its clips below.
class DataPage : public QWidget {
public:
    DataPage(Workbench& workbench, const RunController& run);

    void chooseTable();
    void chooseFolder();

private:
    void showEvent(QShowEvent* event) override;
    QWidget* makeForm();
    void openOnServer(const std::string& path);
    QPushButton* makeAddButton();
    void fillBody();
    void linkMap();
    void makeRoomForClasses();
    void refreshStatus();
    void refreshTitles();
    void refresh();

    Workbench& workbench_;
    std::shared_ptr<const DataView> shown_;
    std::size_t classesInView_ = 0;
    QLabel* status_;
    QLabel* problem_;
    QLabel* welcome_;
    QProgressBar* progress_;
    QPushButton* reading_;
    QSplitter* body_;
    QTabWidget* tabs_;
    ClipList* clips_;
    MapTab* map_;
    QList<int> sizesWithoutMap_; ///< Of the halves, while the map has more room.
    OverviewTab* overview_ = nullptr;
    ColumnsTab* columns_ = nullptr;
    AuditTab* audit_ = nullptr;
    FixesTab* fixes_ = nullptr;
    LengthTab* length_ = nullptr;
    SplitsTab* splits_ = nullptr;
};

} // namespace headroom
