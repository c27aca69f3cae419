#include "worker/pooled_clips.h"

#include "base/format.h"
#include "batches/crops.h"
#include "runs/stored_model.h"

namespace headroom {

std::span<const float> PooledClips::Vectors::of(const Clip& clip, const PooledView& view) const {
    const auto own = byClip_.find(clip.name());
    if (own == byClip_.end()) {
        return {};
    }
    if (const auto found = own->second.find(view); found != own->second.end()) {
        return found->second;
    }
    const auto both = own->second.find({view.taps, Pooling::Statistics});
    return view.pooling == Pooling::Mean && both != own->second.end()
               ? std::span(both->second).first(both->second.size() / 2)
               : std::span<const float>();
}

const PooledClips::Vectors& PooledClips::read(const Job& job, const ClipIds& ids, const std::set<PooledView>& views,
                                              DeviceChoice device, const Monitor& monitor) {
    const Experiment& experiment = job.experiment;
    InferenceJob pass{.mostSamples = mostSamples(experiment.data, job.model.spec),
                      .strategy = experiment.memory.strategy};
    Vectors& vectors = bySettings_[fmt::format("{} {} {} {} {} {}", experiment.model.source, experiment.model.language,
                                               job.model.spec.padsToWindow(), experiment.data.trimDecibels.value_or(0),
                                               pass.mostSamples, device.precision)];
    for (const std::size_t id : ids) {
        const Clip& clip = job.dataset.clips[id];
        if (std::ranges::any_of(views, [&](const PooledView& view) { return vectors.of(clip, view).empty(); })) {
            pass.clips.push_back(clip);
        }
    }
    if (pass.clips.empty()) {
        return vectors;
    }
    const ModelFiles files = locateSource(experiment.model, ModelPart::Everything, monitor);
    ModelSpec spec = withOverrides(readModelSpec(files), {.timeMask = 0, .padToWindow = experiment.model.padToWindow});
    spec.trimDecibels = experiment.data.trimDecibels;
    Selection selection;
    for (const PooledView& view : views) {
        selection.taps.insert(view.taps.begin(), view.taps.end());
    }
    pass.model = planEncoder(spec, selection);
    useCheckpoint(pass.model, files);
    warnings_ = pass.model.warnings();
    device.budgetBytes = std::min(device.budgetBytes, device.roomBytes);
    pass.device = std::move(device);
    const auto keep = [&](std::size_t place, std::span<const float> values) {
        const std::string name = pass.clips[place].name();
        if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
            refuse(
                R"({}: its layers' outputs for {} are not finite. Set train.precision = "fp32", or check the model.)",
                experiment.model.source, name);
        }
        for (const PooledView& view : views) {
            const auto width = static_cast<std::size_t>(spec.hidden) * (view.pooling == Pooling::Statistics ? 2 : 1);
            vectors.byClip_[name][view].assign(values.begin(), values.first(width).end());
            values = values.subspan(width);
        }
    };
    engine::poolTaps(pass, {views.begin(), views.end()}, keep, monitor);
    return vectors;
}

} // namespace headroom
