#include "memory/planner/forecast_wording.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "experiment/values.h"
#include "memory/planner/parallel_wording.h"

#include <algorithm>

namespace headroom {
namespace {

std::string describeOptions(const Forecast& forecast) {
    std::string text = forecast.options.empty() ? "" : "These lower the minimum budget, but change results:\n";
    for (const Option& option : forecast.options) {
        text += fmt::format("  {}: {}\n    --set '{}={}'\n", option.title, describeSaving(option, forecast.device),
                            option.key, values::literal(option.value));
    }
    const std::string together = describeAllOptions(forecast);
    return together.empty() ? text : text + together + "\n";
}

std::string partsTable(const Forecast& forecast) {
    const bool evaluates = forecast.evaluation.clips > 0;
    const auto row = [&](std::string_view name, const std::string& training, const std::string& evaluation) {
        return fmt::format("  {:<28}{:>11}{}\n", name, training, evaluates ? fmt::format("{:>13}", evaluation) : "");
    };
    const auto training = namedParts(forecast.training.parts);
    const auto evaluation = namedParts(forecast.evaluation.parts);
    std::string text = row("", "Training", "Evaluation");
    for (std::size_t i = 0; i < training.size(); ++i) {
        text += row(training[i].first, formatBytes(training[i].second), formatBytes(evaluation[i].second));
    }
    return text + row("Peak", formatBytes(forecast.training.bytes()), formatBytes(forecast.evaluation.bytes()));
}

/// Neighbouring layers that save the same amount share a line.
std::string blocksTable(const Peak& peak, const Blocks& blocks) {
    std::string text = fmt::format("Activations saved for backward, for {} ({} frames):\n",
                                   counted(static_cast<std::size_t>(peak.clips), "clip"), peak.frames);
    for (auto first = peak.keptBytes.begin(); first != peak.keptBytes.end();) {
        auto last = first;
        while (blocks.isLayer(first->first) && std::next(last) != peak.keptBytes.end() &&
               blocks.isLayer(std::next(last)->first) && std::next(last)->second == first->second) {
            ++last;
        }
        const std::string name = first == last ? blocks.titleOf(first->first)
                                               : fmt::format("Layers {}-{}, each", blocks.layerOf(first->first),
                                                             blocks.layerOf(last->first));
        text += fmt::format("  {:<28}{:>11}\n", name, formatBytes(first->second));
        first = std::next(last);
    }
    return text;
}

std::string remediesTable(const Forecast& forecast) {
    std::string text;
    for (const Remedy& remedy : forecast.remedies) {
        if (remedy.applied) {
            text += fmt::format("  {:<28}{:>11}\n", remedy.title,
                                (remedy.savesBytes > 0 ? "-" : "") + formatBytes(remedy.savesBytes));
        } else if (remedy.wouldSaveBytes > 0) {
            text += fmt::format("  {:<28}{:>11}  (would save up to {})\n", remedy.title, "not needed",
                                formatBytes(remedy.wouldSaveBytes));
        }
    }
    return text;
}

} // namespace

std::vector<std::pair<std::string, std::int64_t>> namedParts(const Parts& parts) {
    return {{"Weights", parts.weights},
            {"Gradients", parts.gradients},
            {"Optimizer", parts.optimizer},
            {"Activations", parts.activations},
            {"Workspace", parts.workspace}};
}

std::string budgetToType(std::int64_t bytes) {
    const std::int64_t unit = bytes < 10 * mebibyte ? kibibyte : mebibyte;
    return fmt::format("{} {}", divideUp(bytes, unit), unit == kibibyte ? "KiB" : "MiB");
}

std::string describeAllOptions(const Forecast& forecast) {
    const std::int64_t budget = forecast.device.budgetBytes;
    if (forecast.options.size() < 2 ||
        std::ranges::any_of(forecast.options, [&](const Option& option) { return option.smallestBudget <= budget; })) {
        return {};
    }
    return fmt::format("All of them together bring it down to {}, {}.",
                       budgetToType(forecast.smallestBudgetWithAllOptions),
                       forecast.smallestBudgetWithAllOptions <= budget ? "which fits" : "still too much");
}

std::string describeVerdict(const Forecast& forecast) {
    const bool nearly = !forecast.fits && forecast.peak().bytes() <= forecast.device.budgetBytes &&
                        (forecast.plan.kernels.padded || forecast.smallestBudget > forecast.device.budgetBytes);
    std::int64_t ramBytes = forecast.hostBytes();
    std::int64_t diskBytes = forecast.diskBytes();
    for (const RankPlan& rank : forecast.parallelPlan ? forecast.parallelPlan->ranks : std::vector<RankPlan>()) {
        if (rank.role.rank != forecast.parallelPlan->tightest().role.rank) {
            ramBytes += rank.offDevice.ramBytes;
            diskBytes += rank.offDevice.fileBytes;
        }
    }
    const std::string device = forecast.device.isCpu() ? "the CPU" : forecast.device.name;
    return fmt::format("{}: {} of {} on {}, with {} of RAM and {} of disk{}",
                       forecast.fits ? "Fits" : (nearly ? "Too close to fit" : "Does not fit"),
                       formatBytes(forecast.peak().bytes()), formatBytes(forecast.device.budgetBytes),
                       forecast.parallelPlan ? "the fullest rank" : device, formatBytes(ramBytes),
                       formatBytes(diskBytes), forecast.parallelPlan ? " in all" : "");
}

std::string describePlan(const MemoryPlan& plan) {
    if (plan.kernels.padded) {
        return "one padded batch, as a plain script";
    }
    std::string text = plan.microBatchFrames == 1
                           ? "gradient accumulation, one clip at a time"
                           : fmt::format("gradient accumulation above {} frames", plan.microBatchFrames);
    if (plan.recomputedLayers > 0) {
        text += fmt::format(", gradient checkpointing on {}",
                            counted(static_cast<std::size_t>(plan.recomputedLayers), "layer"));
        text +=
            plan.recomputeAboveFrames > 0 ? fmt::format(" for clips over {} frames", plan.recomputeAboveFrames) : "";
    }
    text += plan.sliceFrames > 0 ? fmt::format(", the feature encoder in chunks of {} frames", plan.sliceFrames) : "";
    if (plan.optimizerSharded || plan.optimizerOnHost) {
        const char* offloaded = plan.kindsInFiles > 0 ? " offloaded to files" : " offloaded to CPU";
        text += fmt::format(", optimizer state{}{}{}", plan.optimizerSharded ? " sharded" : "",
                            plan.optimizerSharded && plan.optimizerOnHost ? " and" : "",
                            plan.optimizerOnHost ? offloaded : "");
    }
    if (plan.streams()) {
        const char* source =
            plan.kindsInFiles == 0 ? "" : (plan.kindsInFiles == hostKindCount ? " from files" : ", partly from files");
        text += fmt::format(", {} streamed{}", counted(static_cast<std::size_t>(plan.streamedBlocks), "block"), source);
    }
    return text;
}

std::string describeOffDevice(const OffDevice& offDevice) {
    if (offDevice.ramBytes + offDevice.fileBytes == 0) {
        return "with nothing more in RAM or files";
    }
    return fmt::format("with {} more in RAM and {} in files", formatBytes(offDevice.ramBytes),
                       offDevice.fileBytes > 0 ? formatBytes(offDevice.fileBytes) : "nothing");
}

std::string describePeak(std::int64_t peakBytes, const OffDevice& offDevice) {
    const auto part = [&](std::int64_t bytes, const char* place) {
        return bytes > 0 && offDevice.ramBytes + offDevice.fileBytes > peakBytes ? " + " + formatBytes(bytes) + place
                                                                                 : "";
    };
    return formatBytes(peakBytes) + part(offDevice.ramBytes, " RAM") + part(offDevice.fileBytes, " files");
}

std::string describeSmallest(const Forecast& forecast) {
    const std::string streamed = fmt::format("Below {}, layers are streamed. ", budgetToType(forecast.residentBudget));
    return fmt::format("{}The minimum budget is {}, {}.", forecast.smallest.plan.streams() ? streamed : "",
                       budgetToType(forecast.smallestBudget), describeOffDevice(forecast.smallest.offDevice));
}

std::string describeEstimatedTime(const Forecast& forecast) {
    if (forecast.device.isCpu() || !forecast.fits) {
        return {};
    }
    const double seconds = forecast.plans.front().stepSeconds;
    return fmt::format("Estimated time: {} per step, and {} for {}. This is from the published rates of the {}, and "
                       "has not been measured.",
                       formatDuration(seconds), formatDuration(seconds * static_cast<double>(forecast.steps)),
                       counted(static_cast<std::size_t>(forecast.steps), "step"), forecast.device.rates.source);
}

TextTable plansTable(const Forecast& forecast) {
    const bool isTimed = !forecast.device.isCpu();
    TextTable table{
        {"Plan", "Frames", "Checkpointed", "Offloaded", "Streamed", isTimed ? "GPU" : "Peak", "RAM", "Files"}};
    table.columns.insert(table.columns.end(), isTimed ? 1 : 0, "Step (estimate)");
    for (const auto& [plan, peakBytes, offDevice, stepSeconds] : forecast.plans) {
        const std::size_t place = table.rows.size();
        std::vector<std::string> cells{
            place == 0 ? "Chosen" : fmt::format("Fallback {}", place),
            plan.kernels.padded ? "all"
                                : (plan.microBatchFrames == 1 ? "one clip" : std::to_string(plan.microBatchFrames)),
            counted(static_cast<std::size_t>(plan.recomputedLayers), "layer"),
            plan.optimizerOnHost ? "yes" : "no",
            counted(static_cast<std::size_t>(plan.streamedBlocks), "block"),
            formatBytes(peakBytes),
            formatBytes(offDevice.ramBytes),
            formatBytes(offDevice.fileBytes),
            formatDuration(stepSeconds)};
        cells.resize(table.columns.size());
        table.rows.push_back({.cells = cells, .strong = place == 0});
    }
    return table;
}

std::string describeDevice(const DeviceChoice& device) {
    const std::string beyond =
        device.budgetBytes > device.roomBytes
            ? fmt::format(" The budget is more than is free: a run here would get {}.", formatBytes(device.roomBytes))
            : "";
    if (device.isCpu()) {
        return fmt::format("These are CPU figures, in {}.{}", device.precision, beyond);
    }
    return fmt::format(
        "In {}. Of the GPU's {}, the CUDA context takes {}, other programs hold {}, and {} is kept spare.{}",
        device.precision, formatBytes(device.totalBytes), formatBytes(device.contextBytes),
        formatBytes(device.otherProgramsBytes),
        formatBytes(std::max<std::int64_t>(
            device.totalBytes - device.contextBytes - device.otherProgramsBytes - device.roomBytes, 0)),
        beyond);
}

std::string describeMachine(const Forecast& forecast) {
    const DeviceChoice& device = forecast.device;
    if (!forecast.fits || forecast.parallelPlan || device.diskRoomBytes == 0 ||
        forecast.diskBytes() <= device.diskRoomBytes) {
        return describeDevice(device);
    }
    return fmt::format("{} Only {} is free on the disk of {}, so write the run, which takes {}, to another.",
                       describeDevice(device), formatBytes(device.diskRoomBytes), device.stateFolder,
                       formatBytes(forecast.runFolderBytes));
}

std::string describeShortfall(const Forecast& forecast) {
    const std::string smallest = budgetToType(forecast.smallestBudget);
    if (forecast.plan.kernels.padded) {
        return fmt::format(
            R"(As a plain script this job needs {}. With memory.strategy = "auto" it runs in as little as {}.)",
            formatBytes(forecast.plain.bytes()), smallest);
    }
    if (forecast.smallestBudget <= forecast.device.budgetBytes) {
        const DeviceChoice& device = forecast.device;
        return fmt::format("There is not enough RAM or disk. The smallest plan keeps {} in RAM, {} in files in {}, and "
                           "up to {} of decoded audio. "
                           "{} of RAM and {} of that disk are free. Set memory.cache_folder to a larger disk, close "
                           "other programs, cut long recordings into clips, "
                           "or lower train.batch, as streamed layers keep their inputs for a whole batch.",
                           formatBytes(forecast.smallest.offDevice.ramBytes),
                           formatBytes(forecast.smallest.offDevice.fileBytes), device.stateFolder,
                           formatBytes(forecast.audioBytes), formatBytes(device.hostRoomBytes),
                           formatBytes(device.diskRoomBytes));
    }
    if (const DeviceChoice& device = forecast.device;
        device.budgetBytes == device.roomBytes && 4 * device.otherProgramsBytes > device.totalBytes &&
        forecast.smallestBudget <= device.roomBytes + device.otherProgramsBytes) {
        return fmt::format("Other programs hold {} of the GPU, and this job needs at least {}. See them with "
                           "nvidia-smi, or choose another GPU with device.use.",
                           formatBytes(device.otherProgramsBytes), smallest);
    }
    const Parts& parts = forecast.peak().parts;
    const std::string clip = forecast.limitingClip.empty() ? "" : forecast.limitingClip + ", ";
    return fmt::format(
        "The minimum budget is {}, whatever the batch size, {}. Weights and gradients take {} of it, and the "
        "longest clip ({}{}{}) sets the rest.",
        smallest, describeOffDevice(forecast.smallest.offDevice), formatBytes(parts.weights + parts.gradients), clip,
        formatDuration(forecast.limitingSeconds),
        forecast.limitingClipIsCutBy.empty() ? "" : ", as " + forecast.limitingClipIsCutBy + " cuts it");
}

std::string describePlainScript(const Forecast& forecast) {
    std::string text =
        fmt::format("As a plain script, batch {} needs {}", forecast.batch, formatBytes(forecast.plain.bytes()));
    if (forecast.uncutPlainBytes > forecast.plain.bytes()) {
        text +=
            fmt::format(", or {} if it also runs the layers above the top tap", formatBytes(forecast.uncutPlainBytes));
    }
    if (forecast.plain.squareBytes == 0) {
        return text + ".";
    }
    return text + fmt::format(". Attention matrices are {} of it; the outputs of all layers are {}.",
                              formatBytes(forecast.plain.squareBytes), formatBytes(forecast.layerOutputBytes));
}

std::string describeTransformers(const Forecast& forecast) {
    const TransformersFit& fit = forecast.transformers;
    const std::string whole = fmt::format("In Transformers on a GPU, with fused attention and mixed precision, the "
                                          "batch needs {}, or {} with gradient checkpointing. ",
                                          formatBytes(fit.uncheckpointedPeakBytes), formatBytes(fit.peakBytes));
    if (fit.batch == 0) {
        return whole + fmt::format("Even batch 1 with accumulation does not fit there: it needs {}, and its allocator "
                                   "about a tenth more.",
                                   formatBytes(fit.singleClipPeakBytes));
    }
    if (fit.accumulation == 1) {
        return whole + "That fits.";
    }
    return whole + fmt::format("Batch {} with gradient accumulation {} fits there, in {}{}.", fit.batch,
                               fit.accumulation, formatBytes(fit.fittedPeakBytes),
                               fit.largestBatch > fit.batch
                                   ? fmt::format("; at most {} clips fit at once", fit.largestBatch)
                                   : "");
}

std::string describeHostAndDisk(const Forecast& forecast) {
    const bool isAllOfTheRun = forecast.diskBytes() == forecast.runFolderBytes;
    std::string text = fmt::format(
        "RAM: {}, and up to {} of decoded audio. Disk: {}, {}for the run's folder and checkpoints.",
        formatBytes(forecast.hostBytes()), formatBytes(forecast.audioBytes), formatBytes(forecast.diskBytes()),
        isAllOfTheRun ? "" : "with " + formatBytes(forecast.runFolderBytes) + " ");
    if (const std::int64_t inFiles = forecast.plans.front().offDevice.fileBytes; inFiles > 0) {
        text += fmt::format(" Temporary files in {1} take {0}.", formatBytes(inFiles), forecast.device.stateFolder);
    }
    text += forecast.cacheIsIdle
                ? " There is no frozen cache: that needs a frozen feature encoder, and a strategy other than plain."
                : "";
    const CachePlan& cache = forecast.cache;
    if (cache.place != CachePlace::Off && cache.wantedBytes > 0) {
        text += fmt::format(" The frozen cache, up to {}, takes {} {}{}.", forecast.blocks.titleOf(cache.lastBlock),
                            formatBytes(cache.bytes()),
                            cache.place == CachePlace::Memory ? "in RAM" : "in " + cache.folder.string(),
                            cache.bytes() < cache.wantedBytes
                                ? fmt::format("; every clip would take {}", formatBytes(cache.wantedBytes))
                                : "");
        text += forecast.maskStopsCache
                    ? " SpecAugment keeps the frozen blocks above that out of it, so they run every "
                      "epoch; model.time_mask = 0 lets them in."
                    : "";
    }
    return text;
}

std::string describeSaving(const Option& option, const DeviceChoice& device) {
    const bool decides = option.smallestBudget + option.savesBytes > device.budgetBytes;
    return fmt::format("saves {}, down to {}{}", formatBytes(option.savesBytes), budgetToType(option.smallestBudget),
                       decides ? (option.smallestBudget <= device.budgetBytes ? ", which fits" : ", still too much")
                               : "");
}

std::string describeRefusal(const Forecast& forecast) {
    const DeviceChoice& device = forecast.device;
    const std::optional<ParallelPlan>& parallelPlan = forecast.parallelPlan;
    const bool raisable = device.budgetBytes < device.roomBytes;
    std::string text = fmt::format(
        "This job does not fit in {} on {}. {}{}{}\n{}", formatBytes(device.budgetBytes),
        parallelPlan ? fmt::format("rank {} ({})", parallelPlan->tightest().role.rank, device.device) : device.device,
        describeShortfall(forecast),
        raisable ? (parallelPlan ? " Raise its budget if you can." : " Raise memory.budget if you can.") : "",
        parallelPlan ? " " + describeRecommendation(*parallelPlan) : "", describeOptions(forecast));
    text.pop_back();
    return text;
}

std::string describeForecast(const Forecast& forecast) {
    std::string text = fmt::format("{}. {}\n", describeVerdict(forecast), describeMachine(forecast));
    text += forecast.fits ? "" : describeShortfall(forecast) + "\n";
    if (const std::optional<ParallelPlan>& parallelPlan = forecast.parallelPlan) {
        text += fmt::format("{}\n{}\n\n{}\nThe figures below are of rank {}.\n", describeParallelPlan(*parallelPlan),
                            describeRecommendation(*parallelPlan), formatTable(rankTable(*parallelPlan)),
                            parallelPlan->tightest().role.rank);
    }
    text += fmt::format("Plan: {}.\n\n{}\n{}\n", describePlan(forecast.plan), partsTable(forecast),
                        blocksTable(forecast.training, forecast.blocks));
    text += fmt::format("{}\n{}\n", describePlainScript(forecast), remediesTable(forecast));
    text += fmt::format("{}\n{}\n", describeTransformers(forecast), describeHostAndDisk(forecast));
    text +=
        forecast.fits ? fmt::format("\n{}\n{}\n", formatTable(plansTable(forecast)), describeSmallest(forecast)) : "";
    return text + describeOptions(forecast);
}

} // namespace headroom
