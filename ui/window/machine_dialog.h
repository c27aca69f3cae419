#pragma once

#include <QDialog>

class QLabel;
class QProgressBar;
class QScrollArea;

namespace headroom {

class Machine;
class RunController;
class Workbench;
struct CacheUse;

/// Versions, devices and caches, with the means to fetch what is missing and to clear what is not needed.
class MachineDialog : public QDialog {
    Q_OBJECT

public:
    MachineDialog(Machine& machine, const Workbench& workbench, const RunController& run, QWidget* parent);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void showReport();
    void showTask();
    QWidget* makeCaches();
    void offerTorch();
    void offerClearing(const CacheUse& cache);

    Machine& machine_;
    const Workbench& workbench_;
    const RunController& run_;
    QLabel* verdict_;
    QScrollArea* details_;
    QLabel* activity_;
    QLabel* problem_;
    QProgressBar* progress_;
    QPushButton* fetchTorch_;
    QPushButton* fetchModel_;
    QPushButton* cancel_;
};

} // namespace headroom
