#include "analysis/verdict.h"

#include "base/format.h"
#include "base/system.h"
#include "experiment/values.h"
#include "runs/run_folder.h"

#include <array>

namespace headroom {
namespace {

std::optional<Experiment> storedExperimentOf(const fs::path& folder) {
    try {
        return RunFolder::open(folder).experiment();
    } catch (const Error&) {
        return std::nullopt; // Whoever opens the run says why.
    }
}

} // namespace

std::string_view verdictName(VerdictKind kind) {
    constexpr std::array names{"healthy",     "undecided",   "probe_kept",   "below_start", "below_probe",
                               "near_chance", "overfitting", "not_learning", "diverging"};
    return names.at(static_cast<std::size_t>(kind));
}

std::optional<Verdict> judgeStoredRun(const fs::path& folder) {
    const auto experiment = storedExperimentOf(folder);
    if (!experiment) {
        return std::nullopt;
    }
    RunHistory history;
    RunFolder(folder).readEvents([&](const Event& event) { history.add(event); });
    return judgeRun(history, *experiment);
}

bool VerdictTracker::follow(const RunHistory& history, const fs::path& folder) {
    const bool hasNews = history.steps.size() >= dueAtSteps_ || history.validations.size() != validations_ ||
                         history.end.has_value() != hasEnded_;
    if (!history.start || !hasNews) {
        return false;
    }
    dueAtSteps_ = history.steps.size() + std::max<std::size_t>(history.steps.size() / 20, 5);
    validations_ = history.validations.size();
    hasEnded_ = history.end.has_value();
    experiment_ = experiment_ ? experiment_ : storedExperimentOf(folder);
    verdict_ = experiment_ ? std::optional(judgeRun(history, *experiment_)) : std::nullopt;
    return true;
}

std::vector<std::string> assignmentsOf(const RunFix& fix) {
    std::vector<std::string> assignments;
    std::ranges::transform(fix.settings, std::back_inserter(assignments), [](const auto& setting) {
        return setting.first + "=" + (setting.second.is_null() ? "" : values::literal(setting.second));
    });
    return assignments;
}

std::string describeVerdict(const Verdict& verdict) {
    const RunFix& fix = verdict.fix;
    std::string text = fmt::format("{}. {}", verdict.title, verdict.evidence);
    text += fix.cause.empty() ? "" : "\n  Cause: " + fix.cause;
    text += fix.action.empty() ? "" : "\n  Fix: " + fix.action;
    text += fix.settings.empty() ? "" : " Train anew with";
    for (const std::string& assignment : assignmentsOf(fix)) {
        text += " --set " + shellQuoted(assignment);
    }
    return text;
}

Json toJson(const std::optional<Verdict>& verdict) {
    if (!verdict) {
        return nullptr;
    }
    const auto orNull = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
    Json settings = Json::object();
    for (const auto& [key, value] : verdict->fix.settings) {
        settings[key] = value;
    }
    return {{"kind", verdictName(verdict->kind)},
            {"alarm", verdict->isAlarm()},
            {"title", verdict->title},
            {"evidence", verdict->evidence},
            {"cause", orNull(verdict->fix.cause)},
            {"fix", orNull(verdict->fix.action)},
            {"settings", settings},
            {"head", orNull(verdict->head)}};
}

} // namespace headroom
