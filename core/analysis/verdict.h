#pragma once

// Whether a run is going well and, if it is not, why and what to change.

#include "analysis/run_fixes.h"
#include "runs/history.h"

#include <filesystem>

namespace headroom {

/// From the least grave to the gravest. Those from BelowStart on are alarms.
enum class VerdictKind {
    Healthy,
    Undecided,
    ProbeKept,
    BelowStart,
    BelowProbe,
    NearChance,
    Overfitting,
    NotLearning,
    Diverging
};
/// As in "not_learning".
std::string_view verdictName(VerdictKind kind);

struct Verdict {
    VerdictKind kind = VerdictKind::Undecided;
    std::string title; ///< "Overfitting"
    std::string evidence;
    RunFix fix;
    std::string head; ///< The one of several that it is about.

    [[nodiscard]] bool isAlarm() const { return kind >= VerdictKind::BelowStart; }
};

/// Of a run at any point. `experiment` is the run's own. With several heads, it is the gravest of their verdicts.
Verdict judgeRun(const RunHistory& history, const Experiment& experiment);
/// Nothing for a folder that holds no run, or one whose settings cannot be read.
std::optional<Verdict> judgeStoredRun(const std::filesystem::path& folder);

/// The validation scores of the linear probe that the run's head started from. Null if it did not.
const Scores* probeScoresOf(const RunHistory& history);

/// Keeps the verdict of a growing history current, at a cost that does not grow with every step.
class VerdictTracker {
public:
    /// Reads the experiment from the run's folder once. Returns whether it has judged anew.
    bool follow(const RunHistory& history, const std::filesystem::path& folder);
    [[nodiscard]] const std::optional<Verdict>& verdict() const { return verdict_; }

private:
    std::optional<Experiment> experiment_;
    std::optional<Verdict> verdict_;
    std::size_t dueAtSteps_ = 0;
    std::size_t validations_ = 0;
    bool hasEnded_ = false;
};

/// "train.batch=4", for each of its settings.
std::vector<std::string> assignmentsOf(const RunFix& fix);
/// A line for the finding, and one each for any cause and fix. The fix ends in its --set options.
std::string describeVerdict(const Verdict& verdict);
/// Null for none.
Json toJson(const std::optional<Verdict>& verdict);

} // namespace headroom
