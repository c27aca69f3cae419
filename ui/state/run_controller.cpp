#include "ui/state/run_controller.h"

#include "base/system.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "jobs/detached.h"
#include "jobs/worker_process.h"
#include "memory/trace/trace_file.h"
#include "remote/mirror.h"
#include "remote/server_run.h"
#include "runs/folder_claim.h"
#include "runs/resume.h"
#include "runs/run_folder.h"
#include "runs/server_record.h"
#include "ui/state/priority.h"

#include <cmath>
#include <utility>

namespace headroom {
namespace {

Experiment settingsToResume(const fs::path& folder, const Experiment& current) {
    Experiment settings = loadExperiment(RunFolder::open(folder).experimentFile());
    const std::string source = settings.data.sources.empty() ? "" : settings.data.sources.front();
    const bool dataMoved =
        !isMirror(folder) && ((source.find_first_of("*?[") == std::string::npos && !fs::exists(source)) ||
                              (!settings.data.root.empty() && !fs::exists(settings.data.root)));
    for (const Key& key : experimentKeys()) {
        // The window may have moved on to other data, so its paths carry over only if the run's own are gone.
        if (isMachineKey(key.name) || (dataMoved && key.name.starts_with("data.") && mayChangeOnResume(key.name) &&
                                       key.read(current, {}) != key.defaultValue())) {
            key.write(settings, key.read(current, {}), {});
        }
    }
    return settings;
}

} // namespace

RunController::RunController() {
    control_.waitsForDisk = true;
    timer_.setInterval(40);
    connect(&timer_, &QTimer::timeout, this, &RunController::drain);
}

RunController::~RunController() {
    control_.stop = true;
    if (thread_.joinable()) {
        thread_.join();
    }
}

void RunController::start(const Experiment& experiment, const fs::path& folder, bool detached) {
    if (!makeWay()) {
        return;
    }
    if (!detached) {
        emit needsDevice();
    }
    showFolder(folder);
    launch([this, experiment, folder, detached](const EventSink& sink) {
        if (detached) {
            startDetached({experiment, folder}, monitorOf(sink, control_));
            follow(folder, sink);
        } else {
            runJob(TrainRequest{experiment, folder}, sink, control_);
        }
    });
}

void RunController::startOn(const Server& server, const Experiment& experiment, const fs::path& folder) {
    if (!makeWay()) {
        return;
    }
    showFolder(folder);
    host_ = QString::fromStdString(server.host);
    launch([this, server, experiment, folder](const EventSink& sink) {
        const Monitor copying{sink, [this] { return control_.stop || wishes_.stop; }};
        startOnServer(server, experiment, folder, sink, copying);
        followServer(folder, sink);
    });
}

void RunController::resume(const Experiment& current) {
    const fs::path folder = folder_;
    if (!canResume()) {
        return;
    }
    if (isBehind_) {
        open(folder);
    } else if (!host_.isEmpty()) {
        showFolder(folder); // It is followed from its first event.
        launch([this, current, folder](const EventSink& sink) {
            resumeOnServer(folder, settingsToResume(folder, current), monitorOf(sink, control_));
            followServer(folder, sink);
        });
    } else {
        emit needsDevice();
        history_.end.reset();
        emit rewound();
        launch([this, current, folder](const EventSink& sink) {
            runJob(TrainRequest{settingsToResume(folder, current), folder, TrainRequest::Mode::Resume}, sink, control_);
        });
    }
}

void RunController::open(const fs::path& folder) {
    if (makeWay()) {
        showFolder(folder);
        launch([this, folder](const EventSink& sink) {
            if (needsMirroring(folder)) {
                followServer(folder, sink);
                return;
            }
            const RunFolder run = RunFolder::open(folder);
            if (claimantOf(folder)) {
                follow(folder, sink);
                return;
            }
            run.readEvents(sink);
            // A long trace takes seconds to decode, which the window's thread cannot spare.
            storedTimeline_ = readTimeline(run.traceFile(), monitorOf(sink, control_));
        });
        replays_ = true;
    }
}

void RunController::close() {
    if (makeWay()) {
        refusal_.reset();
        wasRefused_ = false;
        showFolder({});
        before_.reset();
        emit updated();
    }
}

void RunController::setPaused(bool paused) {
    steering().pause = paused;
    emit updated();
}

void RunController::stop() {
    if (!isFollowing() || mirrors_) {
        steering().stop = true;
    } else {
        try {
            askedToStop_ = requestStop(folder_);
        } catch (...) {
            history_.add(Notice{"The run could not be asked to stop. " + currentFailure().message, true});
        }
    }
    emit updated();
}

bool RunController::canResume() const {
    const auto& end = history_.end;
    const bool over =
        end && (end->status == RunStatus::Finished || (end->error && end->error->kind == ErrorKind::Internal));
    return !isActive() && (isBehind_ || (history_.start && !over));
}

std::optional<Failure> RunController::failure() const {
    return refusal_ || !history_.end ? refusal_ : history_.end->error;
}

bool RunController::makeWay() {
    if (isFollowing()) {
        if (isStopUnsent()) {
            emit stopDeferred();
        }
        control_.stop = true;
        thread_.join();
        timer_.stop();
        queue_.clear();
        unfolded_.clear();
        history_ = {}; // It would be out of date if it came back.
    }
    return !isActive();
}

void RunController::follow(const fs::path& folder, const EventSink& sink) {
    following_ = true;
    followRun(folder, true, sink, monitorOf(sink, control_));
}

void RunController::followServer(const fs::path& folder, const EventSink& sink) {
    const auto noteTrouble = [this](const std::string& trouble) {
        const std::scoped_lock lock(mutex_);
        heardTrouble_ = trouble;
    };
    const auto noteWish = [this, isFirst = true](JobWish wish) mutable {
        if (std::exchange(isFirst, false) && wish != JobWish::Run) {
            (wish == JobWish::Pause ? wishes_.pause : wishes_.stop) = true;
        }
        serverStops_ = wish >= JobWish::Stop;
    };
    mirrors_ = true;
    following_ = true;
    followOnServer(folder, wishes_, {.patience = {INFINITY, true, noteTrouble}, .withTrace = true, .onWish = noteWish},
                   sink, monitorOf(sink, control_));
}

void RunController::showFolder(const fs::path& folder) {
    host_ = folder.empty() ? QString() : QString::fromStdString(hostOfMirror(folder));
    isBehind_ = false;
    before_ = {std::exchange(folder_, folder), std::exchange(history_, {})};
    emit rewound();
}

void RunController::launch(const std::function<void(const EventSink&)>& work) {
    for (RunControl* control : {&control_, &wishes_}) {
        control->stop = control->pause = control->kill = false;
    }
    heardTrouble_.clear();
    linkTrouble_.clear();
    mirrors_ = false;
    serverStops_ = false;
    following_ = false;
    askedToStop_ = false;
    replays_ = false;
    refusal_.reset();
    wasRefused_ = false;
    workDone_ = false;
    thread_ = std::thread([this, work] {
        yieldToWindow();
        std::optional<Failure> thrown;
        try {
            work([this](const Event& event) {
                if (const auto* started = std::get_if<StartEvent>(&event)) {
                    taskInfo(started->task); // A run of an unknown task is refused here, before a page looks it up.
                }
                const std::scoped_lock lock(mutex_);
                if (!queue_.empty() && std::holds_alternative<Progress>(queue_.back())) {
                    queue_.pop_back(); // Whatever follows it supersedes it.
                }
                queue_.push_back(event);
            });
        } catch (...) {
            thrown = currentFailure();
        }
        const std::scoped_lock lock(mutex_);
        thrown_ = thrown;
        workDone_ = true;
    });
    timer_.start();
    emit updated();
}

void RunController::drain() {
    std::vector<Event> events;
    bool done = false;
    QString trouble;
    {
        const std::scoped_lock lock(mutex_);
        events.swap(queue_);
        done = workDone_;
        trouble = done ? QString() : QString::fromStdString(heardTrouble_);
    }
    std::ranges::move(events, std::back_inserter(unfolded_));
    const bool hasNews = std::exchange(linkTrouble_, trouble) != trouble || !unfolded_.empty();
    // All the past of a run that is followed comes at once.
    for (const Stopwatch watch; !unfolded_.empty() && watch.seconds() < 0.03; unfolded_.pop_front()) {
        const Event& event = unfolded_.front();
        history_.add(event);
        if (std::holds_alternative<StartEvent>(event)) {
            before_.reset();
            emit rewound();
        }
    }
    done = done && unfolded_.empty();
    if (done) {
        thread_.join();
        timer_.stop();
        if (storedTimeline_) {
            history_.timeline = *std::exchange(storedTimeline_, std::nullopt);
        }
        history_.activity.reset();
        refusal_ = thrown_ && thrown_->kind != ErrorKind::Interrupted ? thrown_ : std::nullopt;
        wasRefused_ = refusal_ && !history_.start;
        if (auto before = std::exchange(before_, std::nullopt);
            before && before->second.start && wasRefused_ && history_.incidents.empty()) {
            std::tie(folder_, history_) = std::move(*before);
            host_ = QString::fromStdString(hostOfMirror(folder_));
            emit rewound();
        }
        isBehind_ = isStillOnServer(folder_);
    }
    if (done || hasNews) {
        emit updated();
    }
    if (done) {
        emit ended();
    }
}

} // namespace headroom
