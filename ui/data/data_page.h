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
class OverviewTab;
class SplitsTab;
class Workbench;
struct DataView;

/// The dataset: its settings on the left, its charts, audit and splits above, and its clips below.
class DataPage : public QWidget {
public:
    explicit DataPage(Workbench& workbench);

    void chooseTable();
    void chooseFolder();

private:
    void showEvent(QShowEvent* event) override;
    QWidget* makeForm();
    QPushButton* makeAddButton();
    void fillBody();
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
    OverviewTab* overview_ = nullptr;
    ColumnsTab* columns_ = nullptr;
    AuditTab* audit_ = nullptr;
    FixesTab* fixes_ = nullptr;
    LengthTab* length_ = nullptr;
    SplitsTab* splits_ = nullptr;
};

} // namespace headroom
