#include "engine/distributed/group/watchdog.h"

#include "base/format.h"
#include "base/json.h"
#include "base/units.h"

#include <unistd.h>

#include <condition_variable>
#include <ctime>
#include <mutex>
#include <utility>

namespace headroom {
namespace {

constexpr auto watchTick = std::chrono::milliseconds(200);
constexpr double secondsToJoin = 300;
/// Of silence, once a link has broken.
constexpr double secondsToBlame = 2;
constexpr double secondsToGiveUp = 10;
/// A CPU may take long over one block, and a loop that never ends looks the same.
constexpr double timeoutsOfComputing = 10;

/// Sets a value for as long as it lives.
class Raised {
public:
    explicit Raised(std::atomic<int>& depth) : depth_(depth) { ++depth_; }
    ~Raised() { --depth_; }
    Raised(const Raised&) = delete;
    Raised& operator=(const Raised&) = delete;

private:
    std::atomic<int>& depth_;
};

} // namespace

/// Three threads share it. One polls the store and one waits for other ranks, and either may hang. The third detects
/// faults, and never blocks.
struct Watchdog::Shared {
    struct Beat {
        std::string who; ///< Empty until the rank has been seen.
        std::int64_t alive = 0;
        std::int64_t progress = 0;
        double silentSeconds = 0;
    };

    RankPlace place;
    std::shared_ptr<KeyStore> store;
    double timeoutSeconds = 0;
    std::atomic<int> timed = 0;
    std::atomic<int> excused = 0;
    std::atomic<int> waiting = 0;
    std::atomic<bool> pulsed = false;

    std::mutex mutex;
    std::condition_variable changed;
    std::vector<Beat> beats;
    bool onCpu = false;
    bool opened = false;
    bool parting = false;
    bool closed = false;
    bool stop = false;
    bool pollerGone = false;
    std::optional<std::string> fault;
    std::optional<std::string> brokenLink;
    std::function<void()> wait;
    bool waitIsOver = false;
    double idleSeconds = 0;
    double brokenSeconds = 0;
    double stuckSeconds = 0;
    double unmarkedSeconds = 0;
    int ticksSinceAnEnd = 0;

    [[nodiscard]] std::string nameOf(int rank) const {
        return fmt::format("Rank {}{}", rank, beats[rank].who.empty() ? "" : " (" + beats[rank].who + ")");
    }

    [[nodiscard]] bool watches(int rank) const { return rank != place.rank && (place.rank == 0 || rank == 0); }

    /// Only the first fault is kept.
    void raise(const std::string& cause) {
        fault = fault.value_or(cause + " All ranks have stopped. The run can resume, on any number of devices.");
        changed.notify_all();
    }

    void breakLink(const std::string& cause) {
        brokenLink = brokenLink.value_or(nameOf(place.rank) +
                                         " has lost its link to the others: " + cause.substr(0, cause.find('\n')));
    }

    void throwFault() const {
        if (fault) {
            throw Error(ErrorKind::DeviceFailure, *fault);
        }
    }

    void hear(int rank, const Json& told) {
        Beat& beat = beats[rank];
        idleSeconds = told[2] != beat.progress ? 0 : idleSeconds;
        beat = {told[0], told[1], told[2], told[1] != beat.alive || beat.who.empty() ? 0 : beat.silentSeconds};
    }

    /// One round with the store.
    void exchange() {
        std::unique_lock lock(mutex);
        const Beat own = beats[place.rank];
        std::map<std::string, std::optional<std::string>> news{
            {"fault", fault}, {"broken", brokenLink}, {"stop", stop ? std::optional("yes") : std::nullopt}};
        lock.unlock();
        store->set(fmt::format("beat-{}", place.rank), dumpJson(Json::array({own.who, own.alive, own.progress})));
        for (auto& [key, value] : news) {
            if (auto stored = store->find(key)) {
                value = std::move(stored);
            } else if (value) {
                store->set(key, *value);
            }
        }
        std::map<int, Json> heard;
        for (int rank = 0; rank < place.ranks; ++rank) {
            if (const auto beat = watches(rank) ? store->find(fmt::format("beat-{}", rank)) : std::nullopt) {
                heard[rank] = Json::parse(*beat);
            }
        }
        lock.lock();
        for (const auto& [rank, told] : heard) {
            hear(rank, told);
        }
        fault = fault ? fault : news["fault"];
        brokenLink = brokenLink ? brokenLink : news["broken"];
        stop = stop || news["stop"];
        changed.notify_all();
    }

    void runPoller() {
        try {
            store->open();
            std::unique_lock lock(mutex);
            opened = true;
            for (bool last = false; !last;) {
                last = closed; // One more round, to publish a fault.
                const bool tells = !closed || (fault && !parting);
                lock.unlock();
                if (tells) {
                    exchange();
                }
                lock.lock();
                changed.wait_for(lock, watchTick, [this] { return closed; });
            }
        } catch (const std::exception& error) {
            const std::scoped_lock lock(mutex);
            breakLink(error.what());
            if (!opened) {
                fault = error.what();
            }
        }
        const std::scoped_lock lock(mutex);
        pollerGone = true;
        changed.notify_all();
    }

    void runWaiter() {
        std::unique_lock lock(mutex);
        while (true) {
            changed.wait(lock, [this] { return closed || (opened && wait); });
            if (!opened || !wait) {
                return;
            }
            std::function<void()> own = std::exchange(wait, nullptr);
            lock.unlock();
            std::optional<std::string> trouble;
            try {
                own();
            } catch (const std::exception& error) {
                trouble = error.what();
            }
            own = nullptr;
            lock.lock();
            if (trouble) {
                breakLink(*trouble);
            }
            waitIsOver = !trouble;
            changed.notify_all();
        }
    }

    /// Returns whether this rank is in timed work and has made no progress.
    bool beat(bool computed, double seconds) {
        Beat& own = beats[place.rank];
        const bool marked = pulsed.exchange(false) || (waiting == 0 && (timed == 0 || excused > 0));
        unmarkedSeconds = marked ? 0 : unmarkedSeconds + seconds;
        const bool advances =
            marked || (waiting == 0 && computed && onCpu && unmarkedSeconds < timeoutsOfComputing * timeoutSeconds);
        own.progress += advances ? 1 : 0;
        own.alive += advances || waiting > 0 ? 1 : 0;
        idleSeconds = advances ? 0 : idleSeconds;
        return timed > 0 && !advances;
    }

    void judge(double seconds) {
        int quietest = place.rank;
        for (int rank = 0; rank < place.ranks; ++rank) {
            Beat& beat = beats[rank];
            beat.silentSeconds += watches(rank) ? seconds : 0;
            if (beat.who.empty() && beat.silentSeconds > std::max(secondsToJoin, timeoutSeconds)) {
                raise(fmt::format("Rank {} has not joined within {}. Check that it was started, and that it can reach "
                                  "MASTER_ADDR and MASTER_PORT.",
                                  rank, formatDuration(beat.silentSeconds)));
            }
            quietest = !beat.who.empty() && beat.silentSeconds > beats[quietest].silentSeconds ? rank : quietest;
        }
        brokenSeconds += brokenLink ? seconds : 0;
        const auto hasJoined = [](const Beat& beat) { return !beat.who.empty(); };
        idleSeconds += place.rank == 0 && std::ranges::all_of(beats, hasJoined) ? seconds : 0;
        // With the store lost, every rank seems quiet.
        const double silence = pollerGone && place.rank == 0 ? 0 : beats[quietest].silentSeconds;
        if (brokenLink && silence > secondsToBlame) {
            raise(nameOf(quietest) + " is gone: its process has ended, or its machine cannot be reached.");
        } else if (silence > timeoutSeconds) {
            raise(fmt::format("{} has stalled: it sent no heartbeat for {}, which is device.timeout.", nameOf(quietest),
                              formatDuration(timeoutSeconds)));
        } else if (brokenSeconds > secondsToGiveUp) {
            raise(brokenLink.value_or("") +
                  ". Unless that names another cause, check the network, and GLOO_SOCKET_IFNAME.");
        } else if (idleSeconds > timeoutSeconds + secondsToBlame) {
            raise("Every rank waits for another, so the link between them has stalled. Check the network.");
        }
    }
};

Watchdog::Watchdog(const RankPlace& place, std::shared_ptr<KeyStore> store, Settings settings,
                   const RunControl& control)
    : shared_(std::make_shared<Shared>()) {
    shared_->place = place;
    shared_->store = std::move(store);
    shared_->timeoutSeconds = settings.timeoutSeconds;
    shared_->beats.resize(place.ranks);
    setDevice({});
    std::thread([shared = shared_] { shared->runPoller(); }).detach();
    std::thread([shared = shared_] { shared->runWaiter(); }).detach();
    judge_ = std::jthread([&shared = *shared_, settings = std::move(settings), &control] {
        std::unique_lock lock(shared.mutex);
        Stopwatch watch;
        for (std::clock_t used = std::clock();
             !shared.changed.wait_for(lock, watchTick, [&] { return shared.closed; });) {
            // A suspension of all ranks, as by Ctrl+Z, is no rank's stall.
            const double seconds = std::min(watch.seconds(), 0.5);
            watch.restart();
            const std::clock_t before = std::exchange(used, std::clock());
            const bool stuck = shared.beat(static_cast<double>(used - before) / CLOCKS_PER_SEC > seconds / 10, seconds);
            shared.stop = shared.stop || control.stop;
            if (shared.stop) {
                control.stop = true;
            }
            if (shared.parting) {
                continue;
            }
            // A rank that has ended may have left its reason in the store.
            if (const auto ended = settings.findEnded ? settings.findEnded() : std::nullopt;
                ended && ++shared.ticksSinceAnEnd > 2) {
                shared.raise(fmt::format("{} {}.", shared.nameOf(ended->first), ended->second));
            }
            shared.judge(seconds);
            if (!shared.fault) {
                continue;
            }
            if (settings.onFault) {
                settings.onFault();
            }
            shared.stuckSeconds += stuck ? seconds : 0;
            if (shared.stuckSeconds > secondsToGiveUp && control.abandon) {
                control.abandon(*shared.fault);
            }
        }
    });
}

Watchdog::~Watchdog() {
    std::unique_lock lock(shared_->mutex);
    shared_->closed = true;
    shared_->changed.notify_all();
    shared_->changed.wait_for(lock, std::chrono::seconds(1), [this] { return shared_->pollerGone; });
}

void Watchdog::await(std::function<void()> wait, bool stoppable) {
    const Stopwatch watch;
    const Raised waiting(shared_->waiting);
    std::unique_lock lock(shared_->mutex);
    shared_->throwFault();
    shared_->wait = std::move(wait);
    shared_->waitIsOver = false;
    shared_->changed.notify_all();
    while (!shared_->changed.wait_for(lock, watchTick, [this] { return shared_->waitIsOver; })) {
        shared_->throwFault();
        if (stoppable && shared_->stop) {
            throw Error(ErrorKind::Interrupted, "Stopped on request.");
        }
        if (shared_->parting && (shared_->brokenLink || watch.seconds() > secondsToGiveUp)) {
            shared_->raise("A rank has left.");
        }
    }
    shared_->pulsed = true;
    waitedSeconds_ += watch.seconds();
}

void Watchdog::heartbeat() {
    shared_->pulsed = true;
    const std::scoped_lock lock(shared_->mutex);
    shared_->throwFault();
}

bool Watchdog::hasFault() const {
    const std::scoped_lock lock(shared_->mutex);
    return shared_->fault.has_value();
}

void Watchdog::fail(const std::string& what) {
    const std::scoped_lock lock(shared_->mutex);
    shared_->raise(shared_->nameOf(shared_->place.rank) + " " + what);
    throw Error(ErrorKind::DeviceFailure, shared_->fault.value_or(what));
}

void Watchdog::expectPartings() {
    const std::scoped_lock lock(shared_->mutex);
    shared_->parting = true;
}

void Watchdog::setDevice(const std::string& device) {
    const std::scoped_lock lock(shared_->mutex);
    shared_->onCpu = device == "cpu";
    shared_->beats[shared_->place.rank].who =
        fmt::format("{}process {} on {}", device.empty() ? "" : device + ", ", ::getpid(), hostName());
}

void Watchdog::timed(const std::function<void()>& work) {
    const Raised timed(shared_->timed);
    work();
}

void Watchdog::excused(const std::function<void()>& work) {
    const Stopwatch watch;
    const Raised excused(shared_->excused);
    work();
    waitedSeconds_ += watch.seconds();
}

} // namespace headroom
