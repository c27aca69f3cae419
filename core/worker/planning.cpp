#include "worker/jobs.h"

#include "batches/crops.h"
#include "engine/engine.h"
#include "memory/planner/admission.h"
#include "runs/stored_model.h"

#include <algorithm>

namespace headroom {
namespace {

double samplesIn(const Workload& workload, Part part) {
    const ModelSpec& spec = workload.model.spec;
    const std::int64_t most = part == Part::Train ? mostSamples(workload.experiment.data, spec) : noLimit;
    double samples = 0;
    for (const std::size_t clip : workload.split.of(part)) {
        samples += static_cast<double>(std::min(workload.clips[clip].audio.samplesAt(spec.sampleRate), most));
    }
    return samples;
}

} // namespace

RunPlan planRun(const Workload& workload, std::vector<Notice>& notices) {
    if (workload.experiment.device.use.size() > 1) {
        notices.push_back({"Only training uses several devices. This is on the first alone."});
    }
    return planOnDevice(workload, engine::chooseDevice(workload.experiment, workload.model.spec), notices);
}

ExpectedTime timeTrial(const Workload& workload, const Monitor& monitor) {
    std::vector<Notice> unheard;
    const RunPlan run = planRun(workload, unheard);
    const MemoryPlan& plan = run.options.front().plan;
    const BatchSchedule schedule(workload);
    constexpr std::size_t mostClips = 2048;
    const TrialTimes times =
        engine::timeTrial({workload.experiment, workload.model, run.device, plan,
                           cachedPrefixOf(workload.experiment, workload.model, workload.length),
                           schedule.firstPasses(plan, true, mostClips), schedule.firstPasses(plan, false, mostClips)},
                          monitor);

    const CachePlan& cache = run.cache;
    const double kept =
        cache.wantedBytes > 0 ? static_cast<double>(cache.bytes()) / static_cast<double>(cache.wantedBytes) : 0;
    const auto secondsFor = [&](Pace pace, Part part, double rounds) {
        const double later = std::max(rounds - 1, 0.0);
        return samplesIn(workload, part) * ((rounds - later * kept) * pace.fresh + later * kept * pace.cached);
    };
    const auto steps = static_cast<double>(workload.length.steps);
    const StepOrder order(workload.split.train, workload.experiment.train.batch, 0);
    const double training =
        secondsFor(times.training, Part::Train, steps / static_cast<double>(order.stepsPerEpoch())) +
        steps * times.updateSeconds;
    const double evaluation =
        secondsFor(times.evaluation, Part::Validation, static_cast<double>(workload.length.epochs)) +
        secondsFor(times.evaluation, Part::Test, 1);
    return {run.device.device, training / std::max(steps, 1.0), training + evaluation};
}

ExpectedTime timeTrial(const TrialRequest& request, const Monitor& monitor) {
    const Experiment& experiment = request.experiment;
    const ModelSpec spec = readModelSpec(locateSource(experiment.model, ModelPart::Sizes, monitor));
    const ModelPlan model = planModel(experiment, spec, request.labels, request.furtherLabels);
    std::vector<Clip> clips(request.clips.size());
    std::ranges::transform(request.clips, clips.begin(), [](const AudioInfo& audio) { return Clip{.audio = audio}; });
    const Split split{.train = request.train, .validation = request.validation, .test = request.test};
    return timeTrial(Workload{experiment, model, clips, split, request.length}, monitor);
}

} // namespace headroom
