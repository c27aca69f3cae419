#include "ui/state/forecaster.h"

#include "jobs/worker_process.h"
#include "memory/forecast/stated_clips.h"
#include "remote/facts.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

#include <utility>

namespace headroom {

Forecaster::Forecaster(const Workbench& workbench, const RunController& run) : workbench_(workbench), run_(run) {
    for (const auto signal : {&Workbench::experimentChanged, &Workbench::modelChanged}) {
        connect(&workbench, signal, this, &Forecaster::restart);
    }
    connect(&workbench.serverChoice(), &ServerChoice::chosen, this, &Forecaster::restart);
    connect(&workbench, &Workbench::subjectChanged, this, [this] { statedClips_.clear(); });
    connect(&workbench, &Workbench::dataChanged, this,
            &Forecaster::refresh);                                    // A stage of the audit cancels no profile.
    connect(&run, &RunController::ended, this, &Forecaster::refresh); // Its memory is free again.
    connect(&run, &RunController::updated, this, [this] {
        if (run_.usesDevice() && measuring_.isBusy()) {
            measuring_.cancel();
        }
    });
    connect(&task_, &BackgroundTask::changed, this, [this] {
        if (!task_.problem().isEmpty()) {
            forecast_.reset();
        }
        emit changed();
    });
    connect(&measuring_, &BackgroundTask::changed, this, &Forecaster::changed);
    refresh();
}

void Forecaster::setStatedClips(const QString& text) {
    if (std::exchange(statedClips_, text.trimmed()) != statedClips_) {
        restart();
    }
}

void Forecaster::setGpu(const QString& name) {
    if (std::exchange(gpu_, name.trimmed()) != gpu_) {
        restart();
    }
}

bool Forecaster::canTime() const {
    return canMeasure() && forecast_->fits;
}

bool Forecaster::canProfile() const {
    // A plain script that does not fit is profiled up to its failure.
    return canMeasure() && (forecast_->fits || forecast_->plan.kernels.padded) && statedClips_.isEmpty();
}

bool Forecaster::canMeasure() const {
    return forecast_ && !forecast_->parallelPlan && gpu_.isEmpty() && !workbench_.server() && !run_.usesDevice() &&
           !measuring_.isBusy();
}

void Forecaster::startTrial() {
    measuring_.start(tr("Starting the trial…"), withWorkload([this](const Workload& workload, const Monitor& monitor) {
                         return [this, time = runJob(TrialRequest::of(workload), monitor)] { time_ = time; };
                     }));
}

void Forecaster::startProfile() {
    measuring_.start(tr("Starting the profile…"), [this, experiment = workbench_.experiment()](const Monitor& monitor) {
        return [this, profile = runJob(ProfileRequest{experiment}, monitor)] {
            profile_ = profile;
            emit profiled(profile);
        };
    });
}

void Forecaster::restart() {
    time_.reset();
    profile_.reset();
    if (measuring_.isBusy() || !measuring_.problem().isEmpty()) { // Else the views would draw the old forecast again.
        measuring_.cancel();
    }
    refresh();
}

void Forecaster::refresh() {
    const auto data = workbench_.data();
    lacking_.clear();
    if (!workbench_.modelSpec()) {
        lacking_ = tr("Choose a model to see what it needs. Only its config is read, so nothing large is downloaded.");
    } else if (statedClips_.isEmpty() && data && !data->taskRefusal.empty()) {
        lacking_ = QString::fromStdString(data->taskRefusal);
    } else if (statedClips_.isEmpty() && (!data || data->split.train.empty())) {
        lacking_ = tr("Open a dataset, or enter clip lengths on the left.");
    } else if (statedClips_.isEmpty() && data->depth == Depth::Unread) {
        lacking_ = tr("The forecast needs the length of every clip, and some are not yet read. See the Data page.");
    }
    if (!lacking_.isEmpty()) {
        forecast_.reset();
        task_.cancel();
        return;
    }
    task_.start({}, withWorkload([this, server = workbench_.server(),
                                  name = gpu_.toStdString()](const Workload& workload, const Monitor& monitor) {
                    const auto gpu = name.empty() ? std::nullopt : std::optional(gpuNamed(name));
                    return [this, forecast = forecastOn(workload,
                                                        expectedDevicesOn(server, workload.experiment, gpu, monitor))] {
                        forecast_ = forecast;
                    };
                }));
}

BackgroundTask::Work Forecaster::withWorkload(const WorkloadUse& use) const {
    return [use, experiment = workbench_.experiment(), spec = workbench_.modelSpec().value(), data = workbench_.data(),
            labels = workbench_.likelyLabels(), lengths = statedClips_.toStdString()](const Monitor& monitor) {
        monitor.check(); // Quick clicks queue work that is already out of date.
        const StatedClips stated =
            lengths.empty() ? StatedClips()
                            : parseStatedClips(lengths, withOverrides(spec, experiment.model, experiment.task));
        const Split& split = lengths.empty() ? data->split : stated.split;
        const ModelPlan model = planModel(experiment, spec, labels);
        return use({experiment, model, lengths.empty() ? data->dataset.clips : stated.clips, split,
                    runLengthOf(experiment.train, split.train.size())},
                   monitor);
    };
}

} // namespace headroom
