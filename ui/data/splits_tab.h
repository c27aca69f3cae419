#pragma once

#include "ui/state/data_store.h"

#include <QWidget>

class QLabel;
class QPushButton;

namespace headroom {

class TextTableView;
class Workbench;

/// What each split and each fold holds, and their export.
class SplitsTab : public QWidget {
public:
    /// `onPick` gets the search for the clips of a row.
    SplitsTab(Workbench& workbench, const std::function<void(const QString&)>& onPick);

    void setView(std::shared_ptr<const DataView> view);
    /// Whether the view follows the settings, and no more is being read.
    void setSettled(bool settled);
    void exportTo(const QString& file);

private:
    void chooseFile();
    void foldByCorpus();

    Workbench& workbench_;
    std::shared_ptr<const DataView> view_;
    TextTableView* table_;
    QPushButton* export_;
    QPushButton* byCorpus_;
    QLabel* status_;
    BackgroundTask task_;
};

} // namespace headroom
