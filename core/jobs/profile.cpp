#include "jobs/profile.h"

#include "analysis/examination.h"
#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "memory/doctor/diagnosis_wording.h"
#include "memory/planner/forecast_wording.h"
#include "memory/trace/trace_wording.h"

namespace headroom {

BytesByBlock byTitle(const std::map<Block, std::int64_t>& bytes, const Blocks& blocks) {
    BytesByBlock titled;
    for (const auto& [block, size] : bytes) {
        titled.emplace_back(blocks.titleOf(block), size);
    }
    return titled;
}

std::string describeMeasuredPeak(const Profile& profile) {
    if (profile.error) {
        return profile.error->message;
    }
    const double error = static_cast<double>(profile.plannedPeakBytes) / static_cast<double>(profile.peakBytes) - 1;
    std::string text =
        fmt::format("Peak over {} of the worst batch (step {} of the run) on {} in {}: {}, {}. The forecast "
                    "for them was {} ({:+.1f}%).",
                    counted(static_cast<std::size_t>(profile.steps), "step"), profile.worstStep, profile.device.device,
                    profile.device.precision, formatBytes(profile.peakBytes), describeOffDevice(profile.offDevice),
                    formatBytes(profile.plannedPeakBytes), 100 * error);
    if (profile.runPeakBytes > profile.plannedPeakBytes) {
        text += fmt::format(" For the whole run it is {}{}.", formatBytes(profile.runPeakBytes),
                            profile.runPeakBytes > profile.device.budgetBytes ? ", which is over the budget" : "");
    }
    return profile.oomRecoveries == 0 ? text : text + " Memory ran out, and the steps continued under a smaller plan.";
}

std::string describeProfile(const Profile& profile) {
    std::string report = profile.incidents.empty() ? "" : "\n" + describeDiagnosis(reportOn(profile.incidents.back()));
    if (profile.error) {
        return report;
    }
    TextTable parts{{"At the peak", ""}};
    for (const auto& [name, bytes] : namedParts(profile.parts)) {
        parts.rows.push_back({{name, formatBytes(bytes)}});
    }
    TextTable kept{{"Saved for backward", "At most"}};
    for (const auto& [block, bytes] : profile.keptBytes) {
        kept.rows.push_back({{block, formatBytes(bytes)}});
    }
    return fmt::format("{}\nPlan: {}.\n\n{}\n{}\n{}{}", describeMeasuredPeak(profile), describePlan(profile.plan),
                       formatTable(parts), formatTable(kept), formatTable(phaseTable(profile.phases)), report);
}

} // namespace headroom
