#pragma once

#include "experiment/experiment.h"
#include "runs/history.h"
#include "runs/run_control.h"

#include <QObject>
#include <QTimer>

#include <deque>
#include <filesystem>
#include <mutex>
#include <thread>

namespace headroom {

struct Server;

/// The run that the window shows. A thread listens to its worker process, replays it, or follows it through its folder
/// or on a server, and queues its events; a timer folds them into the history, so the trainer never waits for the
/// window.
class RunController : public QObject {
    Q_OBJECT

public:
    RunController();
    /// Stops a run that is not detached, and waits for it to save.
    ~RunController() override;

    // Each of these five does nothing while isOccupied().
    /// A `detached` run outlives the window.
    void start(const Experiment& experiment, const std::filesystem::path& folder, bool detached = false);
    /// It outlives the window, once the server has its data.
    void startOn(const Server& server, const Experiment& experiment, const std::filesystem::path& folder);
    /// Resumes the run that is shown. Keys that leave its results alone are taken from `current`.
    void resume(const Experiment& current);
    /// Follows it live if a process is writing it.
    void open(const std::filesystem::path& folder);
    /// Shows no run.
    void close();

    void setPaused(bool paused);
    void stop();
    /// Ends the worker at once, with nothing saved.
    void kill() { steering().kill = true; }

    [[nodiscard]] bool isActive() const { return thread_.joinable(); }
    /// The run is another process's, so the window may turn away from it at any time.
    [[nodiscard]] bool isFollowing() const { return isActive() && following_; }
    [[nodiscard]] bool isOccupied() const { return isActive() && !following_; }
    /// On this machine.
    [[nodiscard]] bool usesDevice() const { return isActive() && host_.isEmpty(); }
    [[nodiscard]] bool canPause() const { return !isFollowing() || mirrors_; }
    [[nodiscard]] bool isPauseRequested() const { return control_.pause || wishes_.pause; }
    [[nodiscard]] bool isStopRequested() const { return control_.stop || wishes_.stop || askedToStop_; }
    [[nodiscard]] bool isStopUnsent() const { return isFollowing() && wishes_.stop && !serverStops_; }
    /// The run's server. Empty if it is this machine's.
    [[nodiscard]] const QString& host() const { return host_; }
    /// Why the server cannot be heard just now. Empty while it can.
    [[nodiscard]] const QString& linkTrouble() const { return linkTrouble_; }
    /// Whether the run went on when its server was last heard, though it is no longer followed.
    [[nodiscard]] bool isBehind() const { return isBehind_; }
    [[nodiscard]] bool canResume() const;
    [[nodiscard]] const RunHistory& history() const { return history_; }
    [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
    /// Whether the latest start failed. The run before it is then still shown.
    [[nodiscard]] bool wasRefused() const { return wasRefused_; }
    /// Whether the run trained while it was shown, as one read from its folder did not.
    [[nodiscard]] bool wasLive() const { return following_ || !replays_; }
    /// Why the run failed, or could not start.
    [[nodiscard]] std::optional<Failure> failure() const;

signals:
    /// A run is about to train, so other work has to give up the device.
    void needsDevice();
    /// The history was cleared or cut back, so views must draw it anew.
    void rewound();
    /// The window is turning away from a run whose server has not confirmed its stop.
    void stopDeferred();
    void updated();
    void ended();

private:
    /// Ends any following. False while isOccupied().
    bool makeWay();
    void follow(const std::filesystem::path& folder, const EventSink& sink);
    void followServer(const std::filesystem::path& folder, const EventSink& sink);
    RunControl& steering() { return host_.isEmpty() ? control_ : wishes_; }
    void showFolder(const std::filesystem::path& folder);
    void launch(const std::function<void(const EventSink&)>& work);
    void drain();

    RunHistory history_;
    std::filesystem::path folder_;
    std::optional<std::pair<std::filesystem::path, RunHistory>> before_; ///< Until the next run has started.
    std::optional<Failure> refusal_;
    bool wasRefused_ = false;
    RunControl control_;
    RunControl wishes_; ///< For a run on a server, where control_ only ends the following.
    QString host_;
    QString linkTrouble_;
    bool isBehind_ = false;
    std::atomic<bool> following_ = false;
    std::atomic<bool> mirrors_ = false; ///< Another process may be the one that follows a run on a server.
    std::atomic<bool> serverStops_ = false;
    bool askedToStop_ = false;
    bool replays_ = false;
    std::deque<Event> unfolded_;
    QTimer timer_;

    std::mutex mutex_;
    std::vector<Event> queue_;
    std::string heardTrouble_;
    std::optional<Failure> thrown_;
    std::optional<Timeline> storedTimeline_; ///< The thread's own until it is done.
    bool workDone_ = false;
    std::thread thread_;
};

} // namespace headroom
