#include "base/format.h"
#include "commands.h"
#include "data/export.h"
#include "experiment/keys.h"
#include "jobs/forecast_json.h"
#include "jobs/worker_process.h"
#include "memory/forecast/stated_clips.h"
#include "memory/planner/forecast_wording.h"
#include "memory/trace/trace_file.h"
#include "runs/event_json.h"
#include "runs/output.h"
#include "runs/run_folder.h"
#include "runs/stored_model.h"

namespace headroom {
namespace {

Report reportOnPlan(const Workload& workload, const Invocation& invocation) {
    const auto gpu = invocation.gpu.empty() ? std::nullopt : std::optional(gpuNamed(invocation.gpu));
    const auto devices = expectedDevices(workload.experiment, gpu);
    const Stopwatch watch;
    const Forecast forecast = forecastOn(workload, devices);
    const double seconds = watch.seconds();
    if (const std::string unused = describeUnusedHead(workload.model.spec, workload.experiment.task); !unused.empty()) {
        invocation.sink(Notice{unused});
    }
    Report report{toJson(forecast), describeForecast(forecast)};
    report.json.update({{"steps", workload.length.steps}, {"forecast_seconds", seconds}, {"time", nullptr}});
    if (invocation.trial && forecast.fits) {
        const ExpectedTime time = runJob(TrialRequest::of(workload), invocation.monitor());
        report.json["time"] = {{"seconds", time.seconds}, {"seconds_per_step", time.secondsPerStep}};
        report.text += describeExpectedTime(time) + "\n";
    }
    return report;
}

Report planStatedClips(Experiment experiment, const Invocation& invocation) {
    const ModelSpec spec = withOverrides(
        readModelSpec(locateSource(experiment.model.source, ModelPart::Description, invocation.monitor())),
        experiment.model, experiment.task);
    const StatedClips stated = parseStatedClips(invocation.clips, spec);
    constexpr std::size_t largestLikelyBatch = 512;
    if (invocation.subject.empty() &&
        stated.clips.size() <= largestLikelyBatch) { // One batch, unless --set says otherwise.
        experiment.train.batch = std::ssize(stated.clips);
        experiment.train.batch = invocation.withAssignments(experiment).train.batch;
    }
    const ModelPlan model = planModel(experiment, spec, likelyLabels(experiment.task, spec, 0, 0));
    return reportOnPlan(
        {experiment, model, stated.clips, stated.split, runLengthOf(experiment.train, stated.clips.size())},
        invocation);
}

} // namespace

Report planCommand(const Invocation& invocation) {
    Experiment experiment =
        invocation.subject.empty() ? invocation.withAssignments({}) : invocation.experimentIn(invocation.subject);
    if (!invocation.model.empty()) {
        setKey(experiment, "model.source", invocation.model);
    }
    if (experiment.model.source.empty() || (experiment.data.sources.empty() && invocation.clips.empty())) {
        refuse(
            R"(There is no {} to plan for. Give an experiment that has one, or --model NAME --clips "32 clips of 25 s".)",
            experiment.model.source.empty() ? "model" : "dataset");
    }
    if (!invocation.clips.empty()) {
        return planStatedClips(experiment, invocation);
    }
    const Job job = describeJob(experiment, invocation.monitor());
    for (const Notice& notice : job.notices) {
        invocation.sink(notice);
    }
    return reportOnPlan(workloadOf(job), invocation);
}

Report profileCommand(const Invocation& invocation) {
    const Output output(invocation.out, OutputKind::Trace, invocation.force, {invocation.subject});
    const Experiment experiment = invocation.experimentIn(invocation.subject);
    if (fs::exists(invocation.out)) {
        const Job job = describeJob(experiment, invocation.monitor());
        requireNoSource(job.dataset.clips, invocation.out);
        requireNoSource(job.model, invocation.out);
    }
    const Profile profile =
        runJob(ProfileRequest{experiment, invocation.steps.value_or(defaultProfileSteps)}, invocation.monitor());
    if (!invocation.out.empty()) {
        output.write([&](const fs::path& file) { writeTrace(file, profile.timeline); });
    }
    Report report{toJson(profile), describeProfile(profile)};
    if (profile.error) {
        report.json["error"] = toJson(*profile.error);
        report.exitStatus = exitStatus(profile.error->kind);
        report.error = profile.error->message;
    }
    return report;
}

} // namespace headroom
