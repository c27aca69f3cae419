#pragma once

#include "base/monitor.h"

#include <QObject>

#include <atomic>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace headroom {

/// Does one piece of slow work at a time off the window's thread. New work cancels the old, whose result is dropped.
class BackgroundTask : public QObject {
    Q_OBJECT

public:
    /// Runs in the background, and returns what is to be done with its result on the window's thread.
    using Work = std::function<std::function<void()>(const Monitor&)>;

    BackgroundTask();
    ~BackgroundTask() override;

    void start(const QString& activity, const Work& work);
    void cancel();
    /// For work that needs the window's thread. Its failure is kept as any other's.
    void runHere(const std::function<void()>& work);

    [[nodiscard]] bool isBusy() const { return cancelled_ != nullptr; }
    /// What is being done; empty when nothing is.
    [[nodiscard]] const QString& activity() const { return activity_; }
    /// From 0 to 1. Nothing while the total is unknown.
    [[nodiscard]] std::optional<double> shareDone() const { return shareDone_; }
    /// Why the last work failed; empty if it did not.
    [[nodiscard]] const QString& problem() const { return problem_; }

signals:
    void progressed();
    /// Work has started, ended or been cancelled.
    void changed();
    void mailed(QPrivateSignal);

private:
    void deliver();
    void settle(const QString& problem, const std::function<void()>& apply);

    std::shared_ptr<std::atomic<bool>> cancelled_;
    QString activity_;
    std::optional<double> shareDone_;
    QString problem_;
    // Threads meet only through the standard library, whose locks the thread sanitizer sees, unlike Qt's.
    std::mutex mutex_;
    std::deque<std::function<void()>> mail_;
    std::vector<std::future<void>> jobs_;
};

} // namespace headroom
