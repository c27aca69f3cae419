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
        const auto smallestBudget = [&](const ModelPlan& model) {
            const std::int64_t samples = fitClipSeconds * spec.sampleRate;
            return withMargin(lowestPeak(PeakModel(model, device, model.cacheablePrefix()), samples, samples));
        };
        const ModelPlan frozen = planWith("all");
        fits.push_back({&known, frozen.weightCount(false), smallestBudget(planWith("auto")), smallestBudget(frozen),
                        device.budgetBytes});
    }
    return fits;
}

TextTable tableOf(const std::vector<ModelFit>& fits) {
    TextTable table{{"Model", "Params", "Licence", "Fine-tuning", "Frozen", "Fits"}};
    for (const ModelFit& fit : fits) {
        table.rows.push_back(
            {{std::string(fit.model->name), formatCount(fit.weights), std::string(fit.model->licence),
              formatBytes(fit.fineTuneBytes), formatBytes(fit.frozenBytes), std::string(fit.verdict())},
             std::string(fit.model->purpose)});
    }
    return table;
}

std::string describeFitBasis(const DeviceChoice& device) {
    return fmt::format("Params are the encoder's. The memory is the smallest budget to classify clips of {} s, in "
                       "batches of any size.\nThe budget on {} is {}.",
                       fitClipSeconds, device.name, formatBytes(device.budgetBytes));
}

} // namespace headroom
