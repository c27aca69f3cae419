#include "ui/state/background_task.h"

#include "runs/wording.h"
#include "ui/common/widgets.h"
#include "ui/state/priority.h"

#include <utility>

namespace headroom {

BackgroundTask::BackgroundTask() {
    connect(this, &BackgroundTask::mailed, this, &BackgroundTask::deliver, Qt::QueuedConnection);
}

BackgroundTask::~BackgroundTask() {
    if (cancelled_) {
        *cancelled_ = true;
    }
    jobs_.clear(); // Waits for them.
}

void BackgroundTask::start(const QString& activity, const Work& work) {
    if (cancelled_) {
        *cancelled_ = true;
    }
    cancelled_ = std::make_shared<std::atomic<bool>>(false);
    activity_ = activity;
    shareDone_.reset();
    problem_.clear();
    std::erase_if(jobs_, [](const std::future<void>& job) {
        return job.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    auto job = [this, ownWork = work, cancelled = cancelled_]() mutable {
        const Work doing = std::exchange(ownWork, {}); // What it holds goes when it ends, not with the future.
        yieldToWindow();
        const auto post = [&](std::function<void()> action) {
            const std::scoped_lock lock(mutex_);
            mail_.emplace_back([cancelled, action = std::move(action)] {
                if (!*cancelled) {
                    action();
                }
            });
            emit mailed(QPrivateSignal());
        };
        Stopwatch sincePosted;
        const Monitor monitor{[&](const Progress& progress) {
                                  if (sincePosted.seconds() > 0.04) {
                                      sincePosted.restart();
                                      post([this, progress] {
                                          activity_ = qt(describeProgress(progress));
                                          shareDone_ = progress.total > 0
                                                           ? std::optional(static_cast<double>(progress.done) /
                                                                           static_cast<double>(progress.total))
                                                           : std::nullopt;
                                          emit progressed();
                                      });
                                  }
                              },
                              [&] { return cancelled->load(); }};
        try {
            post([this, apply = doing(monitor)] { settle({}, apply); });
        } catch (...) {
            post([this, failure = currentFailure()] { settle(qt(failure.message), {}); });
        }
    };
    jobs_.push_back(std::async(std::launch::async, std::move(job)));
    emit changed();
}

void BackgroundTask::deliver() {
    std::unique_lock lock(mutex_);
    const std::function<void()> action = std::move(mail_.front());
    mail_.pop_front();
    lock.unlock();
    action();
}

void BackgroundTask::cancel() {
    if (cancelled_) {
        *cancelled_ = true;
    }
    settle({}, {});
}

void BackgroundTask::runHere(const std::function<void()>& work) {
    cancel();
    try {
        work();
        settle({}, {});
    } catch (...) {
        settle(qt(currentFailure().message), {});
    }
}

void BackgroundTask::settle(const QString& problem, const std::function<void()>& apply) {
    cancelled_.reset();
    activity_.clear();
    problem_ = problem;
    if (apply) {
        apply();
    }
    emit changed();
}

} // namespace headroom
