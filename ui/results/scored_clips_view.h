#pragma once

#include "analysis/score_sheet.h"
#include "ui/state/background_task.h"

#include <QWidget>

class QLabel;
class QPushButton;

namespace headroom {

class AudioView;
class DifferencesView;
class TextTableView;
class Workbench;
struct DataView;

/// Some of a sheet's clips, to be heard, seen and relabelled: those with the highest loss, or those of one cell of the
/// confusion matrix. For a recogniser, a cell is one word for another.
class ScoredClipsView : public QWidget {
public:
    /// New labels go into the workbench's experiment. `prefix` starts the names of its widgets.
    ScoredClipsView(Workbench& workbench, const QString& prefix);

    /// Of the sheet that follows. Only the first head's labels can be replaced.
    void setModel(int sampleRate, bool isFirstHead);
    void setSheet(std::shared_ptr<const ScoreSheet> sheet);
    void showCell(const std::string& truth, const std::string& prediction);

private:
    void showWorst();
    void showClips(const QString& title, std::vector<std::size_t> places);
    void fillTable();
    void showCurrent();
    /// Finds the sheet's clips in the open data.
    void matchData();
    void refreshRelabelling();
    void offerLabels();
    [[nodiscard]] std::optional<std::size_t> currentPlace() const;
    /// The label that a clip has been given since it was scored. Empty if none.
    [[nodiscard]] std::string newLabelOf(std::size_t place) const;

    Workbench& workbench_;
    std::shared_ptr<const ScoreSheet> sheet_;
    bool isFirstHead_ = true;
    std::vector<std::size_t> places_;
    std::shared_ptr<const DataView> data_;
    std::map<std::size_t, std::size_t> idsInData_; ///< By the place in the sheet.
    QLabel* title_;
    QPushButton* worst_;
    QPushButton* relabel_;
    TextTableView* table_;
    DifferencesView* differences_;
    AudioView* audio_;
    QLabel* relabelled_;
    QLabel* problem_;
    BackgroundTask matching_;
};

} // namespace headroom
