#pragma once

#include "tasks/scorer.h"

#include <deque>

namespace headroom {

/// Scores each of a job's heads on the clips that have a target for it. It refers to the job.
class JobScorer {
public:
    JobScorer(const Job& job, Scoring scoring);

    void add(std::size_t clip, const ClipOutputs& outputs);
    /// As each Scorer has these two.
    void chooseThresholds();
    void useThresholdsOf(const Scores& validation);
    [[nodiscard]] Scores totals() const;
    /// Of the heads that scored any clip.
    [[nodiscard]] ScoreTables tables() const;

private:
    const Job& job_;
    std::deque<ModelPlan> furtherModels_;
    std::vector<std::unique_ptr<Scorer>> scorers_;
    std::set<std::size_t> scoring_; ///< The places of those heads.
};

} // namespace headroom
