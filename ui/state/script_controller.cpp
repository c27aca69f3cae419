#include "ui/state/script_controller.h"

#include "memory/trace/trace_file.h"
#include "remote/mirror.h"
#include "remote/server_run.h"
#include "runs/folder_claim.h"
#include "runs/server_record.h"
#include "ui/common/widgets.h"
#include "ui/state/trace_shelf.h"

#include <QFile>
#include <QRegularExpression>
#include <cmath>

namespace headroom {
namespace {

/// Of a line that a progress bar has redrawn, only the last drawing.
QString endOfLog(const fs::path& log) {
    QFile file(log);
    if (!file.open(QIODevice::ReadOnly) || !file.seek(std::max<qint64>(file.size() - 32 * kibibyte, 0))) {
        return {};
    }
    static const QRegularExpression redrawn(R"([^\r\n]*\r(?=[^\n])|\x1B\[[0-9;]*[A-Za-z])");
    return QString::fromUtf8(file.readAll()).remove(redrawn).trimmed();
}

} // namespace

struct ScriptController::LaneNews {
    fs::path folder;
    QString name;
    std::optional<Timeline> whole; ///< The first time. A long trace takes seconds to decode.
    std::vector<TraceChunk> chunks;
};

struct ScriptController::Reader {
    fs::path folder;
    std::unique_ptr<ChildProcess> watcher;
    std::function<void(const Monitor&)> order; ///< Starts it on a server.
    std::optional<ScriptHistory> history;
    std::map<fs::path, LineTail> traces;
    RunControl wishes;
    std::optional<Mirror> mirror;

    void catchUp(const Monitor& monitor) {
        if (order) {
            std::exchange(order, {})(monitor);
        }
        if (!mirror && needsMirroring(folder)) {
            mirror.emplace(folder, wishes, LinkPatience{INFINITY, true});
        }
        if (const JobState job = mirror ? mirror->update(monitor) : JobState(); mirror && !job.isAlive) {
            mirror.reset();
            removeEmptyMirror(folder);
            if (job.failure) {
                throw Error(job.failure->kind, job.failure->message);
            }
        }
    }

    State read(std::vector<LaneNews>& news, const Monitor& monitor) {
        catchUp(monitor);
        if (mirror && !isWatchedScript(folder)) {
            return {.isAlive = true, .progress = tr("Starting…")};
        }
        const bool isStarting = watcher && !watcher->status();
        if (watcher && !isWatchedScript(folder)) {
            return {.isAlive = isStarting,
                    .progress = isStarting ? tr("Starting…") : tr("The command could not be started."),
                    .output = endOfLog(folder / processLogName)};
        }
        ScriptHistory& script = history ? *history : history.emplace(folder);
        script.update({}, monitor);
        for (const ScriptHistory::Lane* lane : script.lanes()) {
            const fs::path file = traceFileOf(lane->folder);
            const auto [trace, isNew] = traces.try_emplace(lane->folder, file);
            LaneNews& own = news.emplace_back(LaneNews{lane->folder, qt(lane->name())});
            own.whole = isNew ? std::optional(Timeline()) : std::nullopt;
            trace->second.read([&](const std::string& line) {
                monitor.check();
                if (const auto chunk = parseTraceLine(line, file)) {
                    own.whole ? own.whole->add(*chunk) : own.chunks.push_back(*chunk);
                }
            });
        }
        return {.isAlive = script.isAlive() || isStarting || isStillOnServer(folder),
                .canStop = script.isAlive() && claimantOf(folder),
                .command = qt(describeCommand(script.record())),
                .progress = qt(describeProgress(script)),
                .diagnosis = script.diagnose().diagnosis,
                .lines = lineTable(script),
                .alarms = script.alarms(),
                .output = endOfLog(folder / processLogName)};
    }
};

ScriptController::ScriptController(TraceShelf& shelf) : shelf_(shelf) {
    timer_.setSingleShot(true);
    timer_.setInterval(300);
    connect(&timer_, &QTimer::timeout, this, &ScriptController::read);
    connect(&task_, &BackgroundTask::changed, this, [this] {
        if (!task_.problem().isEmpty()) {
            timer_.stop();
            reader_.reset();
            state_.isAlive = state_.canStop = false;
            emit changed();
        }
    });
    connect(&task_, &BackgroundTask::progressed, this, [this] {
        if (isMirror(folder_)) { // A lost link holds the reading up.
            state_.progress = task_.activity();
            emit changed();
        }
    });
}

void ScriptController::start(const WatchRequest& request, const fs::path& directory) {
    std::unique_ptr<ChildProcess> watcher;
    task_.runHere([&] { watcher = startWatching(request, directory); });
    if (watcher) {
        follow(request.folder, std::move(watcher));
    }
}

void ScriptController::startOn(const Server& server, const WatchRequest& request, const std::string& directory) {
    follow(request.folder, nullptr, [server, request, directory](const Monitor& monitor) {
        startWatchingOnServer(server, request.command, directory, request.budgetBytes, request.folder, monitor);
    });
}

void ScriptController::open(const fs::path& folder) {
    follow(folder, nullptr);
}

void ScriptController::stop() {
    try {
        requestStop(folder_);
    } catch (...) {
        emit alarmed(qt(currentFailure().message));
    }
}

void ScriptController::follow(const fs::path& folder, std::unique_ptr<ChildProcess> watcher,
                              const std::function<void(const Monitor&)>& order) {
    for (const Lane& lane : std::exchange(lanes_, {})) {
        shelf_.extend(lane.place, {}, false);
    }
    places_.clear();
    hasRead_ = false;
    folder_ = folder;
    state_ = {.isAlive = watcher || order, .progress = tr("Opening…")};
    reader_ = std::make_shared<Reader>();
    reader_->folder = folder;
    reader_->watcher = std::move(watcher);
    reader_->order = order;
    timer_.stop();
    read();
    emit changed();
}

void ScriptController::read() {
    task_.start({}, [this, reader = reader_](const Monitor& monitor) {
        const auto news = std::make_shared<std::vector<LaneNews>>();
        return [this, news, state = reader->read(*news, monitor)] { show(state, std::move(*news)); };
    });
}

void ScriptController::show(State state, std::vector<LaneNews> news) {
    const std::size_t told = std::exchange(hasRead_, true) ? state_.alarms.size() : state.alarms.size();
    state_ = std::move(state);
    lanes_.clear();
    for (LaneNews& lane : news) {
        if (lane.whole) {
            places_[lane.folder] = shelf_.count();
            shelf_.add(qt(folder_.filename().string()) + ", " + lane.name, std::move(*lane.whole));
        }
        lanes_.push_back({lane.name, places_.at(lane.folder)});
        shelf_.extend(lanes_.back().place, lane.chunks, state_.isAlive);
    }
    for (std::size_t alarm = told; alarm < state_.alarms.size(); ++alarm) {
        emit alarmed(qt(state_.alarms[alarm].message));
    }
    if (state_.isAlive) {
        timer_.start();
    }
    emit changed();
}

} // namespace headroom
