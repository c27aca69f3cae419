#pragma once

#include "jobs/requests.h"
#include "ui/common/card.h"

class QCheckBox;
class QLineEdit;

namespace headroom {

/// Asks which other corpus to score, and how its labels map to the model's. It changes no experiment.
class CorpusPanel : public Card {
public:
    explicit CorpusPanel(const std::function<void()>& score);

    /// Shows what applies to this head, which is the first unless `isFurther`.
    void setTask(const TaskSettings& task, bool isFurther);
    /// `hasOpenData` stands in for a corpus that is not named.
    void setReady(bool isIdle, bool hasOpenData);
    /// Gives `request` the corpus, if one is named, and the options. It may read a file, and refuse.
    [[nodiscard]] std::function<void(EvaluateRequest& request)> choices() const;

private:
    void choose(const QString& path);
    void refresh();

    QLineEdit* source_;
    QLabel* columnTitle_;
    QLineEdit* column_;
    QLabel* mapTitle_;
    QLineEdit* labelMap_;
    QCheckBox* onlyItsClasses_;
    QCheckBox* withTrained_;
    QPushButton* score_;
    bool classifies_ = true;
    bool isIdle_ = false;
    bool hasOpenData_ = false;
};

} // namespace headroom
