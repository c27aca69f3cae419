#include "runs/disk_guard.h"

#include "base/files.h"
#include "base/format.h"
#include "base/system.h"
#include "base/units.h"
#include "memory/planner/cache_plan.h"

#include <thread>

namespace headroom {
namespace {

/// Any failure but a full disk is thrown.
std::optional<Failure> lacksRoom(const std::function<void()>& write) {
    try {
        write();
        return std::nullopt;
    } catch (const std::runtime_error&) {
        if (Failure failure = currentFailure(); failure.kind == ErrorKind::DiskFull) {
            return failure;
        }
        throw;
    }
}

} // namespace

std::vector<Notice> DiskGuard::persist(const std::function<void()>& write) const {
    std::vector<Notice> notices;
    auto failure = lacksRoom(write);
    for (const Remedy& remedy : remedies_) {
        if (const auto done = failure ? remedy() : std::nullopt) {
            sink_(notices.emplace_back(Notice{"The disk is full. " + *done, true}));
            failure = lacksRoom(write);
        }
    }
    if (failure) {
        const Stopwatch watch;
        awaitRoom(write, *failure);
        sink_(notices.emplace_back(
            Notice{fmt::format("The disk has room again, after {}.", formatDuration(watch.seconds()))}));
    }
    return notices;
}

void DiskGuard::awaitRoom(const std::function<void()>& write, const Failure& failure) const {
    if (!control_.waitsForDisk || control_.stop) {
        throw Error(failure.kind, failure.message);
    }
    sink_(Notice{failure.message + " The run is paused, and continues by itself once there is room.", true});
    sink_(PauseEvent{true});
    // A quota shows only in a failed write, so the write itself is the test. A large one is tried less often.
    for (double gap = 0.5;;) {
        for (const Stopwatch waited; waited.seconds() < gap && !control_.stop;) {
            std::this_thread::sleep_for(std::chrono::milliseconds(20));
        }
        const Stopwatch tried;
        if (!lacksRoom(write)) {
            break;
        }
        if (control_.stop) {
            throw Error(failure.kind, failure.message);
        }
        gap = std::max(0.5, 10 * tried.seconds());
    }
    sink_(PauseEvent{false});
}

std::optional<std::string> dropDiskCache(const fs::path& cache, const fs::path& needy) {
    if (!fs::exists(cache) || !areOnOneDisk(cache, needy)) {
        return std::nullopt;
    }
    std::int64_t freed = 0;
    for (const CacheFile& file : listCacheFiles(cache)) {
        std::error_code ignored;
        freed += fs::remove(file.path, ignored) ? file.bytes : 0;
    }
    if (freed == 0) {
        return std::nullopt;
    }
    return fmt::format("The frozen cache in {} ({}) was deleted, which costs time and changes no result.", cache,
                       formatBytes(freed));
}

} // namespace headroom
