#include "worker/head_start.h"

#include "analysis/probe.h"
#include "analysis/rate_finder.h"
#include "base/format.h"
#include "base/text.h"
#include "runs/stored_model.h"
#include "worker/linear_probe.h"

namespace headroom {
namespace {

/// A short run does not wait for a long probe. A probe that is to stay as it is learns from every clip.
std::size_t clipsForProbe(const Job& job) {
    constexpr std::size_t leastClips = 1000;
    const auto seen = static_cast<std::size_t>(job.length.steps * job.experiment.train.batch);
    return seen == 0 ? job.split.train.size() : std::clamp(seen, leastClips, defaultProbeClips);
}

/// Makes `tap`, unless that is null.
LinearFit fitHead(const Job& job, std::size_t place, Choice* tap, const DeviceChoice& device, PooledClips& pooled,
                  const Monitor& monitor) {
    const JobTask& task = job.tasks[place];
    const ClipIds ids = probeSample(job, task.targets.among(job.split.train), clipsForProbe(job));
    const std::vector<Split> folds = probeFolds(job, probeSample(job, ids, defaultProbeClips));
    std::set<PooledView> views{viewOfHead(task.settings, job.model.heads[place].taps)};
    if (tap != nullptr && !folds.empty()) {
        for (const int each : tapsToChooseFrom(job.experiment, job.model.spec)) {
            views.insert(viewOfHead(task.settings, {each}));
        }
    }
    const LinearProbe probe(job, task, pooled.read(job, ids, views, device, monitor));
    ProbeDesign best{*views.rbegin(), job.experiment.train.probePenalty};
    ProbeScale calibration;
    for (std::int64_t done = 0; const PooledView& view : views) {
        monitor.report({"Fitting the probe", done++, std::ssize(views)});
        if (const ProbeScale own = probe.calibrate(probe.heldOut({view, best.penalty}, folds, monitor));
            own.loss < calibration.loss) {
            calibration = own;
            best.view = view;
        }
    }
    if (tap != nullptr) {
        tap->value = *best.view.taps.begin();
        tap->reason = std::isinf(calibration.loss)
                          ? "The training clips cannot be parted into folds, so the probe could not compare layers."
                          : fmt::format("Of {}, the probe has its lowest loss on this one, in {} folds of {}.",
                                        counted(views.size(), "tap"), folds.size(),
                                        counted(std::min(ids.size(), defaultProbeClips), "training clip"));
    }
    LinearFit fit = probe.fit(best, ids);
    fit.scaleBy(calibration.scale);
    return fit;
}

} // namespace

void startFromProbe(Job& job, const Experiment& experiment, const Experiment& onOneDevice, PooledClips* shared,
                    const Monitor& monitor) {
    PooledClips own;
    PooledClips& pooled = shared != nullptr ? *shared : own;
    const DeviceChoice device = engine::chooseDevice(onOneDevice, job.model.spec);
    Choices choices = job.choices;
    const auto tap = std::ranges::find(choices, "model.taps", &Choice::key);
    HeadFits fits;
    for (std::size_t place = 0; place < job.tasks.size(); ++place) {
        if (job.tasks[place].settings.pools()) {
            fits[place] = fitHead(job, place, tap == choices.end() ? nullptr : &*tap, device, pooled, monitor);
        }
    }
    job = describeJob(withChoices(experiment, choices), monitor);
    const double rate = startHeads(job, fits);
    attachWeights(job, monitor);
    for (Choice& choice : choices) {
        if (choice.value.is_null()) {
            choice.value = toTwoDigits(rate);
            choice.reason = "At this rate, a step moves the head's outputs by at most 1% of their spread.";
        }
    }
    job.experiment = withChoices(job.experiment, choices);
    job.choices = choices;
}

} // namespace headroom
