#include "tasks/job_scorer.h"

#include "tasks/several_heads.h"

namespace headroom {

JobScorer::JobScorer(const Job& job, Scoring scoring) : job_(job) {
    for (const JobTask& task : job.tasks) {
        const ModelPlan& model =
            scorers_.empty() ? job.model : furtherModels_.emplace_back(modelOfHead(job.model, scorers_.size()));
        scorers_.push_back(makeScorer({model, job.dataset.clips, task.targets}, scoring));
    }
}

void JobScorer::add(std::size_t clip, const ClipOutputs& outputs) {
    for (std::size_t place = 0; place < scorers_.size(); ++place) {
        if (!job_.tasks[place].targets.byClip[clip].isMissing) {
            scorers_[place]->add(clip, outputs[place]);
            scoring_.insert(place);
        }
    }
}

void JobScorer::chooseThresholds() {
    for (const std::size_t place : scoring_) {
        scorers_[place]->chooseThresholds();
    }
}

void JobScorer::useThresholdsOf(const Scores& validation) {
    scorers_.front()->useThresholds(validation.thresholds);
    for (std::size_t place = 1; place < validation.heads.size(); ++place) {
        scorers_.at(place)->useThresholds(validation.heads[place].scores.thresholds);
    }
}

Scores JobScorer::totals() const {
    std::vector<HeadScores> heads;
    for (const JobTask& task : job_.tasks) {
        heads.push_back(
            {task.settings.name, task.settings.kind, task.settings.weight, scorers_[heads.size()]->totals()});
    }
    return scoresOfHeads(std::move(heads));
}

ScoreTables JobScorer::tables() const {
    ScoreTables tables;
    for (const std::size_t place : scoring_) {
        tables[place == 0 ? "" : job_.tasks[place].settings.name] = scorers_[place]->table();
    }
    return tables;
}

} // namespace headroom
