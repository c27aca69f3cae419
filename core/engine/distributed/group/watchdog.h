#pragma once

#include "jobs/rank_place.h"
#include "runs/run_control.h"

#include <memory>
#include <thread>

namespace headroom {

/// Values that all ranks can read and write. Any call may block for good, or throw.
class KeyStore {
public:
    virtual ~KeyStore() = default;
    virtual void open() = 0;
    virtual void set(const std::string& key, const std::string& value) = 0;
    virtual std::optional<std::string> find(const std::string& key) = 0;
};

/// Finds a rank that has died or stalled, and tells the others. Rank 0 watches all, and they watch it. Whatever waits
/// for another rank goes through await(), so that a fault ends the wait.
class Watchdog {
public:
    struct Settings {
        double timeoutSeconds = 60;
        /// Both may be empty, and are called on the watchdog's thread.
        std::function<std::optional<std::pair<int, std::string>>()> findEnded; ///< A rank, and how it ended.
        std::function<void()> onFault;
    };

    /// A stop that one rank is asked for is passed to the `control` of all.
    Watchdog(const RankPlace& place, std::shared_ptr<KeyStore> store, Settings settings, const RunControl& control);
    ~Watchdog();
    Watchdog(const Watchdog&) = delete;
    Watchdog& operator=(const Watchdog&) = delete;

    /// Runs `wait` on another thread, once the store is open. It owns all that it uses, as a fault leaves it behind.
    /// If it throws, the rank that broke the link is looked for. With `stoppable`, a stop ends the wait too.
    void await(std::function<void()> wait, bool stoppable = false);
    /// A heartbeat. It throws once there is a fault.
    void heartbeat();
    [[nodiscard]] bool hasFault() const;
    /// `what` follows this rank's name.
    [[noreturn]] void fail(const std::string& what);
    /// From here on, ranks may stop their heartbeats: the run is over.
    void expectPartings();
    /// For messages. On the CPU, time spent computing counts as a heartbeat too.
    void setDevice(const std::string& device);

    /// A scope in which this rank must send heartbeats.
    void timed(const std::function<void()>& work);
    /// Within that, a pause or a wait for the disk.
    void excused(const std::function<void()>& work);
    /// In await() and excused().
    [[nodiscard]] double waitedSeconds() const { return waitedSeconds_; }

private:
    struct Shared;

    std::shared_ptr<Shared> shared_;
    double waitedSeconds_ = 0;
    std::jthread judge_;
};

} // namespace headroom
