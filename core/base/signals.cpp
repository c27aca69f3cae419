#include "base/signals.h"

#include <csignal>
#include <cstdlib>
#include <ctime>

namespace headroom {
namespace {

std::atomic<bool>* stopFlag = nullptr;

/// A signal stops and saves. One that comes seconds later ends the process at once; one that comes sooner is taken
/// for an echo, as `timeout` and job schedulers signal both a process and its group.
void onStopSignal(int /*signal*/) {
    static std::atomic<std::time_t> firstAt = 0;
    const std::time_t now = std::time(nullptr);
    *stopFlag = true;
    if (firstAt == 0) {
        firstAt = now;
    } else if (now - firstAt >= 2) {
        std::_Exit(130);
    }
}

} // namespace

void stopOnSignals(std::atomic<bool>& stop) {
    stopFlag = &stop;
    for (const int signal : {SIGINT, SIGTERM}) {
        static_cast<void>(std::signal(signal, onStopSignal));
    }
    // A scheduler's warning. The SIGTERM that follows it must not cut the save short.
    static_cast<void>(std::signal(SIGUSR1, [](int) { *stopFlag = true; }));
    if (std::signal(SIGHUP, onStopSignal) == SIG_IGN) { // Under nohup it stays ignored.
        static_cast<void>(std::signal(SIGHUP, SIG_IGN));
    }
    // A closed pipe or a file-size limit then fails the write, instead of ending the process unsaved.
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
}

} // namespace headroom
