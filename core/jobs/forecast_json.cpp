#include "jobs/forecast_json.h"

#include "experiment/keys.h"
#include "memory/planner/parallel_wording.h"
#include "memory/trace/trace_export.h"
#include "runs/event_json.h"

namespace headroom {
namespace {

Json partsToJson(const Parts& parts) {
    return {{"weights", parts.weights},
            {"gradients", parts.gradients},
            {"optimizer", parts.optimizer},
            {"activations", parts.activations},
            {"workspace", parts.workspace}};
}

Json blocksToJson(const BytesByBlock& bytes) {
    Json blocks = Json::array();
    for (const auto& [title, size] : bytes) {
        blocks.push_back({{"name", title}, {"bytes", size}});
    }
    return blocks;
}

Json peakToJson(const Peak& peak) {
    return {{"peak_bytes", peak.bytes()},
            {"parts", partsToJson(peak.parts)},
            {"clips", peak.clips},
            {"frames", peak.frames}};
}

Json transformersToJson(const TransformersFit& fit) {
    const auto ifItFits = [&](std::int64_t value) { return fit.batch > 0 ? Json(value) : Json(); };
    return {{"peak_bytes", fit.peakBytes},
            {"uncheckpointed_peak_bytes", fit.uncheckpointedPeakBytes},
            {"single_clip_peak_bytes", fit.singleClipPeakBytes},
            {"largest_batch", ifItFits(fit.largestBatch)},
            {"batch", ifItFits(fit.batch)},
            {"accumulation", ifItFits(fit.accumulation)},
            {"fitted_peak_bytes", ifItFits(fit.fittedPeakBytes)}};
}

Json cacheToJson(const Forecast& forecast) {
    const CachePlan& cache = forecast.cache;
    Json json{{"place", keyNamed("memory.cache").choices[static_cast<std::size_t>(cache.place)]},
              {"bytes", cache.bytes()}};
    if (cache.place != CachePlace::Off) {
        json.update({{"up_to", forecast.blocks.titleOf(cache.lastBlock)},
                     {"wanted_bytes", cache.wantedBytes},
                     {"limit_bytes", cache.limitBytes}});
    }
    return json;
}

Json optionToJson(const PlanOption& option, const DeviceChoice& device) {
    return {{"plan", toJson(option.plan)},
            {"peak_bytes", option.peakBytes},
            {"host_bytes", option.offDevice.ramBytes},
            {"file_bytes", option.offDevice.fileBytes},
            {"estimated_step_seconds", device.isCpu() ? Json() : Json(option.stepSeconds)}};
}

Json parallelPlanToJson(const ParallelPlan& parallelPlan) {
    Json ranks = Json::array();
    for (const RankPlan& rank : parallelPlan.ranks) {
        ranks.push_back({{"rank", rank.role.rank},
                         {"device", toJson(rank.device)},
                         {"fits", rank.fits},
                         {"peak_bytes", rank.peakBytes},
                         {"host_bytes", rank.offDevice.ramBytes},
                         {"file_bytes", rank.offDevice.fileBytes},
                         {"smallest_budget_bytes", rank.smallestBudget},
                         {"plan", toJson(rank.plan)},
                         {"first_block", parallelPlan.blocks.titleOf(rank.role.firstBlock())},
                         {"last_block", parallelPlan.blocks.titleOf(rank.role.lastBlock())}});
    }
    return {{"parallel", nameOf(parallelPlan.parallel)},
            {"batch", describeBatch(parallelPlan)},
            {"sent_bytes", parallelPlan.sentBytes},
            {"recommended", nameOf(parallelPlan.recommended)},
            {"reason", parallelPlan.reason},
            {"ranks", ranks}};
}

} // namespace

Json toJson(const Profile& profile) {
    return {{"peak_bytes", profile.peakBytes},
            {"planned_peak_bytes", profile.plannedPeakBytes},
            {"run_peak_bytes", profile.runPeakBytes},
            {"host_peak_bytes", profile.offDevice.ramBytes},
            {"file_peak_bytes", profile.offDevice.fileBytes},
            {"oom_recoveries", profile.oomRecoveries},
            {"parts", partsToJson(profile.parts)},
            {"layers", blocksToJson(profile.keptBytes)},
            {"phases", toJson(profile.phases)},
            {"steps", profile.steps},
            {"worst_step", profile.worstStep},
            {"reports", toJson(profile.incidents)},
            {"device", toJson(profile.device)},
            {"plan", toJson(profile.plan)}};
}

Json toJson(const Forecast& forecast) {
    Json remedies = Json::array();
    for (const Remedy& remedy : forecast.remedies) {
        remedies.push_back({{"name", remedy.name},
                            {"applied", remedy.applied},
                            {"saves_bytes", remedy.savesBytes},
                            {"would_save_bytes", remedy.wouldSaveBytes}});
    }
    Json options = Json::array();
    for (const Option& option : forecast.options) {
        options.push_back({{"name", option.name},
                           {"key", option.key},
                           {"value", option.value},
                           {"saves_bytes", option.savesBytes},
                           {"smallest_budget_bytes", option.smallestBudget},
                           {"fits", option.smallestBudget <= forecast.device.budgetBytes}});
    }
    Json plans = Json::array();
    for (const PlanOption& option : forecast.plans) {
        plans.push_back(optionToJson(option, forecast.device));
    }
    Json plain = peakToJson(forecast.plain);
    plain.update({{"attention_bytes", forecast.plain.squareBytes},
                  {"layer_outputs_bytes", forecast.layerOutputBytes},
                  {"uncut_peak_bytes", forecast.uncutPlainBytes}});
    return {{"fits", forecast.fits},
            {"peak_bytes", forecast.peak().bytes()},
            {"budget_bytes", forecast.device.budgetBytes},
            {"plain_peak_bytes", forecast.plain.bytes()},
            {"parts", partsToJson(forecast.peak().parts)},
            {"layers", blocksToJson(byTitle(forecast.training.keptBytes, forecast.blocks))},
            {"remedies", remedies},
            {"host_bytes", forecast.hostBytes()},
            {"audio_bytes", forecast.audioBytes},
            {"disk_bytes", forecast.diskBytes()},
            {"batch", forecast.batch},
            {"division", forecast.parallelPlan ? parallelPlanToJson(*forecast.parallelPlan) : Json()},
            {"device", toJson(forecast.device)},
            {"plan", toJson(forecast.plan)},
            {"plans", plans},
            {"smallest", optionToJson(forecast.smallest, forecast.device)},
            {"training", peakToJson(forecast.training)},
            {"evaluation", forecast.evaluation.clips > 0 ? peakToJson(forecast.evaluation) : Json()},
            {"plain", plain},
            {"transformers", transformersToJson(forecast.transformers)},
            {"cache", cacheToJson(forecast)},
            {"smallest_budget_bytes", forecast.smallestBudget},
            {"unstreamed_budget_bytes", forecast.residentBudget},
            {"limiting_clip",
             {{"path", forecast.limitingClip.empty() ? Json() : Json(forecast.limitingClip)},
              {"seconds", forecast.limitingSeconds}}},
            {"options", options},
            {"smallest_budget_with_all_options_bytes", forecast.smallestBudgetWithAllOptions}};
}

} // namespace headroom
