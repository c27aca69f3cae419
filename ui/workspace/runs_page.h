#pragma once

#include "analysis/workspace.h"
#include "ui/state/background_task.h"

#include <QTimer>
#include <QWidget>

class QLabel;
class QPushButton;
class QTabWidget;

namespace headroom {

class ComparisonView;
class QueueView;
class RunController;
class RunList;
class RunPlots;
class ScoresView;
class Workbench;

/// Every run in the workspace, whoever writes it. It reads the folder again every few seconds while it is in view.
class RunsPage : public QWidget {
    Q_OBJECT

public:
    RunsPage(Workbench& workbench, const RunController& run);

    void choose(std::vector<fs::path> folders);
    /// Of the first chosen run.
    void setNotes(const QString& notes);
    /// On the chosen runs, or else on all that are listed.
    void writeReport(const QString& file);

signals:
    void openWanted(const std::filesystem::path& folder);
    void duplicateWanted(const std::filesystem::path& folder);
    void queueEnded(const QString& outcome);

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLayout* makeTools();
    void poll();
    void open();
    void askForNotes();
    void askForReport();
    /// In the background. `action` gives a sentence on what it did.
    void act(const std::function<QString(const Monitor&)>& action);
    void stopChosen();
    void trashChosen();
    void refresh();
    void refreshTab();

    Workbench& workbench_;
    RunList* list_;
    QLabel* place_;
    QLabel* status_;
    QLabel* problem_;
    QPushButton* open_;
    QPushButton* duplicate_;
    QPushButton* notes_;
    QPushButton* stop_;
    QPushButton* report_;
    QPushButton* trash_;
    QTabWidget* tabs_;
    RunPlots* plots_;
    ComparisonView* comparison_;
    ScoresView* scores_;
    QueueView* queue_;
    fs::path workspace_;
    std::vector<RunEntry> chosen_;
    std::map<const QWidget*, std::string> drawn_; ///< What each tab shows, so that a poll with no news leaves it alone.
    QString outcome_;
    QTimer timer_;
    BackgroundTask listing_;
    BackgroundTask acting_;
};

} // namespace headroom
