#include "worker/inference_job.h"

#include "base/format.h"
#include "base/text.h"
#include "batches/crops.h"
#include "runs/stored_model.h"

#include <algorithm>

namespace headroom {

ModelPlan planModelWithHead(const std::string& source, const Monitor& monitor) {
    ModelPlan model = planTrainedModel(locateSource(source, ModelPart::Everything, monitor));
    if (!model.hasHead() && !model.spec.stored.whyNoTokens.empty()) {
        refuse("{}", model.spec.stored.whyNoTokens);
    }
    if (!model.hasHead() && !model.weights.unusedHead.empty()) {
        refuse("{}: its head ({}) is of no form that Headroom knows, or does not fit the {} of its config. Correct "
               "id2label, or train a new head on this model.",
               source, printable(listed(model.weights.unusedHead)), counted(model.spec.labels.size(), "label"));
    }
    if (!model.hasHead()) {
        refuse("{}: the model has no trained head. Train one with `headroom-cli train`, and give that run's folder.",
               source);
    }
    return model;
}

void placeJob(InferenceJob& job, Experiment settings) {
    if (settings.train.precision == Precision::Auto) {
        settings.train.precision = Precision::Fp32;
    }
    job.device = engine::chooseDevice(settings, job.model.spec);
    job.device.budgetBytes = std::min(job.device.budgetBytes, job.device.roomBytes);
    job.strategy = settings.memory.strategy;
}

void readOutputs(InferenceJob& job, const Experiment& settings, const Monitor& monitor,
                 const engine::OutputSink& sink) {
    placeJob(job, settings);
    const auto& given = settings.data.maxClipSeconds;
    const auto limit = given ? given : job.model.spec.stored.maxClipSeconds;
    // Attention costs the square of the length, and no encoder has learnt from recordings of many minutes.
    constexpr std::int64_t longestWholeSeconds = 120;
    constexpr double usualWindowSeconds = 30;
    job.mostSamples = mostSamples({.maxClipSeconds = limit.value_or(usualWindowSeconds)}, job.model.spec);
    job.wholeSamples = limit ? 0 : longestWholeSeconds * job.model.spec.sampleRate;
    const auto check = [&](std::size_t clip, std::span<const float> outputs) {
        if (!std::ranges::all_of(outputs, [](float value) { return std::isfinite(value); })) {
            refuse(
                "{}: the scores of {} are not finite. The model has probably diverged: train it again at a lower rate.",
                settings.model.source, job.clips[clip].name());
        }
        sink(clip, outputs);
    };
    engine::predict(job, check, monitor);
}

} // namespace headroom
