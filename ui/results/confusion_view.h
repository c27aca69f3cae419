#pragma once

#include "analysis/score_sheet.h"

#include <QTableWidget>

namespace headroom {

/// The confusion matrix, with each cell as a share of its true label's clips. What it writes follows the room it has.
class ConfusionView : public QTableWidget {
public:
    explicit ConfusionView(const QString& name);

    /// It stays empty for a sheet with no classes, or too many.
    void setSheet(std::shared_ptr<const ScoreSheet> sheet);

private:
    void resizeEvent(QResizeEvent* event) override;
    void fitTexts();

    std::shared_ptr<const ScoreSheet> sheet_;
};

} // namespace headroom
