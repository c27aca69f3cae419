#pragma once

#include "analysis/model_search.h"
#include "ui/state/background_task.h"

#include <QWidget>

class QLabel;
class QLineEdit;
class QProgressBar;
class QPushButton;
class QSpinBox;

namespace headroom {

class RunController;
class TextTableView;
class Workbench;

/// "Find the best model": starts and stops a search, and shows its folder as it fills.
class SearchPage : public QWidget {
    Q_OBJECT

public:
    SearchPage(Workbench& workbench, const RunController& run);

    /// Shows a search that was made of the workbench's experiment.
    void open(const std::filesystem::path& folder);
    [[nodiscard]] bool isSearching() const { return task_.isBusy(); }

signals:
    void resultsWanted(const std::filesystem::path& run);
    void settingsWanted(const std::filesystem::path& run);
    /// The search has removed a model that it made earlier, and this one takes its place.
    void modelReplaced(const std::filesystem::path& former, const std::filesystem::path& run);

private:
    QLayout* makeControls();
    QWidget* makeOutcome();
    void press();
    void readRecord();
    void refresh();
    [[nodiscard]] bool goesOn() const;
    [[nodiscard]] std::filesystem::path modelFolder() const;

    Workbench& workbench_;
    const RunController& run_;
    QSpinBox* minutes_;
    QLineEdit* encoders_;
    QPushButton* start_;
    QProgressBar* progress_;
    QLabel* status_;
    QLabel* problem_;
    QLabel* score_;
    QLabel* interval_;
    QLabel* model_;
    QLabel* method_;
    QLabel* caveats_;
    QWidget* outcome_;
    QWidget* board_;
    TextTableView* leaderboard_;
    std::filesystem::path folder_;
    std::filesystem::file_time_type written_;
    Experiment searched_;
    Json record_;
    BackgroundTask task_;
};

} // namespace headroom
