#include "runs/wording.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "data/clips/clip.h"
#include "memory/planner/forecast_wording.h"
#include "runs/explanations.h"

#include <cmath>

namespace headroom {
namespace {

std::string describePlace(const StartEvent& start) {
    if (start.ranks.empty()) {
        return fmt::format("{} ({}) in {}, within {}", start.device.device, start.device.name, start.device.precision,
                           formatBytes(start.device.budgetBytes));
    }
    std::vector<std::string> ranks;
    for (const RankStart& rank : start.ranks) {
        const bool isRemote = rank.device.host != start.ranks.front().device.host;
        ranks.push_back(rank.device.device + (isRemote ? " of " + rank.device.host.value_or("") : "") +
                        (rank.blocks.empty() ? "" : " (" + rank.blocks + ")"));
    }
    return fmt::format("{} in {}. Batch {}", listed(ranks, ranks.size()), start.device.precision,
                       start.parallelPlan.value_or(""));
}

std::string describeStart(const StartEvent& start) {
    return fmt::format("{} on {}. Clips: {} training, {} validation, {} test. Parameters: {} trainable, {} frozen.",
                       start.step == 0 ? "Training" : fmt::format("Resuming after step {}", start.step),
                       describePlace(start), start.trainClips, start.validationClips, start.testClips,
                       formatCount(start.trainedWeights), formatCount(start.frozenWeights));
}

std::string describeMove(const PlanEvent& move) {
    const char* opening = move.cause == "start" ? "Plan" : (move.cause == "climb" ? "Returning to" : "Retrying with");
    return fmt::format("{}: {}. Forecast peak: {}, {}.", opening, describePlan(move.plan), formatBytes(move.peakBytes),
                       describeOffDevice(move.offDevice));
}

/// The total loss, if there is one, and then each head.
std::vector<std::string> describeHeadScores(const Scores& scores) {
    std::vector<std::string> parts;
    if (scores.totalLoss) {
        parts.push_back("total loss " + formatMetric("loss", *scores.totalLoss));
    }
    for (const HeadScores& head : scores.heads) {
        const auto clips = static_cast<std::size_t>(head.scores.clips);
        const bool hasOthers = clips > 0 && head.scores.clips != scores.clips;
        parts.push_back(fmt::format("{}{}: {}", head.name, hasOthers ? " (" + counted(clips, "clip") + ")" : "",
                                    head.scores.clips > 0 ? describeScores(head.scores) : "no clip has a target"));
    }
    return parts;
}

/// A line, or nothing for one tap.
std::string describeTapWeights(const RunHead& head) {
    std::vector<std::string> shares;
    for (std::size_t i = 0; i < std::min(head.taps.size(), head.tapWeights.size()); ++i) {
        shares.push_back(fmt::format("{}: {}", head.taps[i], formatPercent(head.tapWeights[i])));
    }
    return shares.empty() ? ""
                          : fmt::format("Learned layer weights{}: {}\n", head.name.empty() ? "" : " of " + head.name,
                                        listed(shares, shares.size()));
}

std::string describeEvaluation(const EvaluationEvent& evaluation) {
    if (evaluation.split == "test") {
        return fmt::format("Test, with the checkpoint of step {}: {}", evaluation.step, listScores(evaluation.scores));
    }
    if (evaluation.step == 0) {
        return "Validation before training: " + listScores(evaluation.scores);
    }
    return fmt::format("Epoch {} validation: {}", evaluation.epoch,
                       listScores(evaluation.scores, evaluation.best ? " (best so far)" : ""));
}

TextTable thresholdTable(const Thresholds& thresholds) {
    TextTable table{{"Tag", "Threshold"}};
    for (const auto& [tag, threshold] : thresholds) {
        table.rows.push_back({{printable(tag), formatPercent(threshold)}});
    }
    return table;
}

} // namespace

std::string metricHeading(const std::string& metric) {
    return capitalised(metricInfo(metric).title);
}

std::string formatMetric(const std::string& metric, double value) {
    return metricInfo(metric).isShare ? formatPercent(value)
                                      : fmt::format("{:.{}f}", value, metricInfo(metric).decimals);
}

std::string describeScores(const Scores& scores) {
    if (!scores.isFinite()) {
        return "no scores, as the loss is not finite";
    }
    if (!scores.heads.empty()) {
        return fmt::to_string(fmt::join(describeHeadScores(scores), "; "));
    }
    std::vector<std::string> metrics = keysOf(scores.metrics);
    std::stable_partition(metrics.begin(), metrics.end(), [](const std::string& metric) { return metric == "loss"; });
    std::vector<std::string> parts;
    for (const std::string& metric : metrics) {
        if (const double value = scores.of(metric); std::isfinite(value)) {
            parts.push_back(fmt::format("{} {}", metricInfo(metric).title, formatMetric(metric, value)));
        }
    }
    return listed(parts) + (scores.collapsed ? " (collapsed)" : "");
}

std::string listScores(const Scores& scores, const std::string& remark) {
    if (scores.heads.empty() || !scores.isFinite()) {
        return describeScores(scores) + remark;
    }
    std::vector<std::string> lines = describeHeadScores(scores);
    if (!scores.totalLoss) {
        lines.insert(lines.begin(), counted(scores.heads.size(), "head"));
    }
    lines.front() += remark;
    return fmt::to_string(fmt::join(lines, "\n  "));
}

TextTable columnTable(const Scores& scores) {
    if (!scores.thresholds.empty()) {
        return thresholdTable(scores.thresholds);
    }
    TextTable table{{"Column"}};
    for (const ColumnScores& column : scores.columns) {
        auto& cells = table.rows.emplace_back(TextTable::Row{{printable(column.name)}}).cells;
        for (const auto& [metric, value] : column.metrics) {
            cells.push_back(formatMetric(metric, value));
            table.columns.resize(std::max(table.columns.size(), cells.size()), metricHeading(metric));
        }
    }
    return table;
}

double waitingShareOf(const RankEffort& effort) {
    return effort.waitingSeconds / std::max(effort.busySeconds + effort.waitingSeconds, 1e-9);
}

double throughputOf(const RankEffort& effort) {
    return effort.audioSeconds / std::max(effort.busySeconds + effort.waitingSeconds, 1e-9);
}

TextTable effortTable(const std::vector<RankTotals>& ranks) {
    TextTable table{{"Rank", "Device", "Peak", "Forecast", "Audio s/s", "Waiting"}};
    for (const auto& [device, plannedPeakBytes, effort] : ranks) {
        table.rows.push_back(
            {{std::to_string(table.rows.size()), device, formatBytes(effort.peakBytes), formatBytes(plannedPeakBytes),
              fmt::format("{:.1f}", throughputOf(effort)), formatPercent(waitingShareOf(effort))}});
    }
    return table;
}

std::optional<std::string> describeMessage(const Event& event) {
    using Line = std::optional<std::string>;
    return std::visit(
        Overloaded{
            [](const StartEvent& start) -> Line { return describeStart(start); },
            [](const EvaluationEvent& evaluation) -> Line { return describeEvaluation(evaluation); },
            [](const PlanEvent& move) -> Line { return describeMove(move); },
            [](const RecoveryEvent& failure) -> Line {
                return fmt::format("Warning: {} {}", describeOom(failure.incident), failure.incident.report.headline);
            },
            [](const Alarm& alarm) -> Line { return "Warning: " + alarm.message; },
            [](const Notice& notice) -> Line { return (notice.warning ? "Warning: " : "") + notice.message; },
            [](const auto&) -> Line { return std::nullopt; },
        },
        event);
}

std::string describeResults(const RunSummary& summary, const std::filesystem::path& folder) {
    std::string text = describeOutcome(summary) + ".\n";
    if (summary.beforeTraining) {
        text += fmt::format("Validation before training: {}\n", listScores(*summary.beforeTraining));
    }
    if (summary.validation) {
        text += fmt::format("Validation, best at step {}: {}\n", summary.bestStep, listScores(*summary.validation));
    }
    if (summary.test) {
        text += fmt::format("Test: {}\n", listScores(*summary.test));
    }
    text += summary.heads.empty() ? describeTapWeights({.taps = summary.taps, .tapWeights = summary.tapWeights}) : "";
    for (const RunHead& head : summary.heads) {
        text += describeTapWeights(head);
    }
    text += fmt::format("Peak of tensor memory: {} (forecast {}), {}\n", formatBytes(summary.peakBytes),
                        formatBytes(summary.plannedPeakBytes),
                        describeOffDevice({summary.hostPeakBytes, summary.filePeakBytes}));
    if (summary.oomRecoveries > 0) {
        text += fmt::format("Retries after running out of memory: {}\n",
                            counted(static_cast<std::size_t>(summary.oomRecoveries), "time"));
    }
    text += summary.ranks.empty() ? "" : formatTable(effortTable(summary.ranks));
    return text + fmt::format("Run: {}\n", folder);
}

std::string describeOutcome(const RunSummary& summary) {
    const std::string steps = counted(static_cast<std::size_t>(summary.steps), "step");
    const std::string skipped =
        summary.skippedSteps == 0 ? "" : fmt::format(" ({} skipped as not finite)", summary.skippedSteps);
    if (summary.status == RunStatus::Finished && summary.steps == 0) {
        return "Finished, with the probe as it was fitted";
    }
    if (summary.status == RunStatus::Finished) {
        return fmt::format("Finished{} after {}{}", summary.stoppedEarly ? " early" : "", steps, skipped);
    }
    return fmt::format("{} after {}{}", summary.status == RunStatus::Stopped ? "Stopped" : "Failed", steps, skipped);
}

std::string describeProgress(const Progress& progress) {
    if (progress.total == 0) {
        return progress.activity + "…";
    }
    if (progress.inBytes) {
        return fmt::format("{}: {} of {}", progress.activity, formatBytes(progress.done), formatBytes(progress.total));
    }
    return fmt::format("{}: {} of {}", progress.activity, progress.done, progress.total);
}

std::string describePosition(const RunHistory& history) {
    const StartEvent& start = history.start.value();
    const auto epochOf = [&](std::int64_t step) {
        return std::max<std::int64_t>(step - 1, 0) / start.stepsPerEpoch + 1;
    };
    const auto left = history.secondsLeft();
    return fmt::format("Epoch {} of {}, step {} of {}{}", epochOf(history.stepsDone()), epochOf(start.totalSteps),
                       history.stepsDone(), start.totalSteps, left ? ", " + formatDuration(*left) + " left" : "");
}

} // namespace headroom
