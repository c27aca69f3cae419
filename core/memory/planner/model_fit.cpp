#include "memory/planner/model_fit.h"

#include "base/format.h"
#include "memory/planner/planner.h"
#include "tasks/job.h"

namespace headroom {

std::vector<ModelFit> fitKnownModels(const DeviceChoice& device) {
    std::vector<ModelFit> fits;
    for (const KnownModel& known : knownModels()) {
        const ModelSpec spec = readModelSpec(known.description());
        const auto planWith = [&](const char* frozen) {
            Experiment experiment;
            experiment.model.freeze = {frozen};
            return planModel(experiment, spec, {"first", "second"});
        };
        const std::int64_t samples = fitClipSeconds * spec.sampleRate;
        const ModelPlan tuned = planWith("auto");
        const ModelPlan frozen = planWith("all");
        const PeakModel peaks(tuned, device, tuned.cacheablePrefix());
        const PlanOption lowest = lowestPlan(peaks, samples, samples);
        const OffDevice offDevice = peaks.offDevice(lowest.plan, spec.framesFor(samples), 0);
        fits.push_back({&known, frozen.weightCount(false), withMargin(lowest.peakBytes),
                        withMargin(lowestPeak(PeakModel(frozen, device, frozen.cacheablePrefix()), samples, samples)),
                        device.budgetBytes, offDevice.ramBytes + offDevice.fileBytes,
                        withMargin(peakOfClips(peaks, lowestResidentPlan(tuned), samples, samples))});
    }
    return fits;
}

TextTable tableOf(const std::vector<ModelFit>& fits) {
    TextTable table{{"Model", "Params", "Licence", "Fine-tuning", "Streamed", "+ RAM/files", "Frozen", "Fits"}};
    for (const ModelFit& fit : fits) {
        table.rows.push_back(
            {{std::string(fit.model->name), formatCount(fit.weights), std::string(fit.model->licence),
              formatBytes(fit.residentBytes), formatBytes(fit.fineTuneBytes), formatBytes(fit.offDeviceBytes),
              formatBytes(fit.frozenBytes), std::string(fit.verdict())},
             std::string(fit.model->purpose)});
    }
    return table;
}

std::string describeFitBasis(const DeviceChoice& device) {
    return fmt::format("Params are the encoder's. The memory is the smallest budget to classify clips of {} s, in "
                       "batches of any size.\nStreamed is a slower way to fine-tune. It also takes the RAM or files "
                       "beside it, and more for each further clip of a batch.\nThe budget on {} is {}.",
                       fitClipSeconds, device.name, formatBytes(device.budgetBytes));
}

} // namespace headroom
