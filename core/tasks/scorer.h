#pragma once

#include "tasks/job.h"
#include "tasks/scores.h"

#include <span>

namespace headroom {

/// It refers to its parts, which must outlive it and any scorer.
struct ScoredClips {
    const ModelPlan& model;
    const std::vector<Clip>& clips;
    const Targets& targets;
};

inline ScoredClips scoredClipsOf(const Job& job) {
    return {job.model, job.dataset.clips, job.targets()};
}

enum class Scoring {
    Step,    ///< A training step's outputs. Only what is quick.
    HeldOut, ///< With a row for each clip.
};

/// Totals a head's outputs clip by clip.
class Scorer {
public:
    virtual ~Scorer() = default;

    void add(std::size_t clip, std::span<const float> outputs);
    /// For tags, once every clip is in: takes the thresholds that suit these clips best.
    virtual void chooseThresholds() {}
    /// The same with those that other clips chose, at any time.
    virtual void useThresholds(const Thresholds& /*thresholds*/) {}
    /// The loss has no class weights or smoothing. After an output that was not finite there is only the count.
    [[nodiscard]] Scores totals() const;
    /// Each clip's path, segment and group, its corpus and whether it was relabelled if the data has such things, then
    /// its truth and what the model gave.
    [[nodiscard]] const std::string& table() const { return table_; }

protected:
    using Cells = std::vector<std::string>;

    Scorer(const ScoredClips& scored, Scoring scoring) : scored_(scored), isHeldOut_(scoring == Scoring::HeldOut) {}

    static std::string numberCell(double value);
    [[nodiscard]] bool isHeldOut() const { return isHeldOut_; }
    [[nodiscard]] const ModelPlan& model() const { return scored_.model; }
    [[nodiscard]] const std::vector<std::string>& labels() const { return scored_.model.head().labels; }
    [[nodiscard]] double clips() const { return static_cast<double>(clips_.size()); }
    /// Replaces the cells of each row so far.
    void rewriteTable(const std::function<Cells(std::size_t row)>& cellsOf);

private:
    friend std::unique_ptr<Scorer> makeScorer(const ScoredClips& scored, Scoring scoring, char separator);

    [[nodiscard]] virtual Cells header() const = 0;
    /// Returns the clip's cells. For a step they are not read.
    virtual Cells take(const Target& target, std::span<const float> outputs) = 0;
    [[nodiscard]] virtual Scores sumUp() const = 0;
    void addClipRow(std::size_t clip, const Cells& cells);
    void addRow(Cells first, const Cells& rest);

    ScoredClips scored_;
    bool isHeldOut_;
    bool hasCorpora_ = false;
    bool hasRelabelled_ = false;
    char separator_ = '\t';
    ClipIds clips_;
    bool isFinite_ = true;
    std::string table_;
};

std::unique_ptr<Scorer> makeScorer(const ScoredClips& scored, Scoring scoring, char separator = '\t');

} // namespace headroom
