#pragma once

#include "runs/events.h"

#include <atomic>

namespace headroom {

/// Requests to a running job, from any thread or from a signal handler.
struct RunControl {
    mutable std::atomic<bool> stop = false; ///< The job sets it too, when another process asks through its folder.
    std::atomic<bool> pause = false;
    std::atomic<bool> kill = false; ///< For a worker that does not stop.
    bool waitsForDisk = false;      ///< On a full disk the run pauses. Otherwise it ends, resumably.
    /// Called on another thread when the other ranks have stopped and this one is stuck. It may end the process.
    std::function<void(const std::string& why)> abandon;
};

/// Passes progress on as events, and answers the stop flag. Both arguments must outlive the result.
inline Monitor monitorOf(const EventSink& sink, const RunControl& control) {
    return {[&sink](const Progress& progress) { sink(progress); }, [&control] { return control.stop.load(); }};
}

} // namespace headroom
