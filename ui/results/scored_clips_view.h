#pragma once

#include "analysis/score_sheet.h"

#include <QWidget>

class QLabel;
class QPushButton;

namespace headroom {

class DifferencesView;
class Player;
class TextTableView;

/// Some of a sheet's clips, to be heard: those with the highest loss, or those of one cell of the confusion matrix.
/// For a recogniser, a cell is one word for another.
class ScoredClipsView : public QWidget {
public:
    /// `prefix` starts the names of its widgets.
    explicit ScoredClipsView(const QString& prefix);

    void setSheet(std::shared_ptr<const ScoreSheet> sheet);
    void showCell(const std::string& truth, const std::string& prediction);

private:
    void showWorst();
    void showClips(const QString& title, std::vector<std::size_t> places);
    void showDifferences();
    void play();

    std::shared_ptr<const ScoreSheet> sheet_;
    std::vector<std::size_t> places_;
    Player* player_;
    QLabel* title_;
    QPushButton* worst_;
    QPushButton* play_;
    TextTableView* table_;
    DifferencesView* differences_;
    QLabel* problem_;
};

} // namespace headroom
