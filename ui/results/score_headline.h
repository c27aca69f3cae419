#pragma once

#include "ui/common/card.h"

namespace headroom {

struct ScoreSheet;

/// One large score with its interval, beside what guessing and the probe would score.
class ScoreHeadline : public Card {
public:
    ScoreHeadline();

    /// `whose` names the clips. It hides any probe.
    void setScore(const ScoreSheet& sheet, const std::string& metric, const QString& whose);
    /// Of the same metric. `remark` says on which clips, if they are others.
    void setProbe(double score, const QString& remark);

private:
    std::string metric_;
    QLabel* score_;
    QLabel* title_;
    QLabel* interval_;
    QLabel* chance_;
    QLabel* chanceCaption_;
    QLabel* probe_;
    QLabel* probeCaption_;
};

} // namespace headroom
