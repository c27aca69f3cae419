#pragma once

#include "base/error.h"

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace headroom {

struct Progress {
    std::string activity;
    std::int64_t done = 0;
    std::int64_t total = 0; ///< 0 when unknown.
    bool inBytes = false;
};

/// Lets the caller of slow work watch it and stop it. Either function may be empty.
struct Monitor {
    std::function<void(const Progress&)> onProgress;
    std::function<bool()> stopRequested;

    /// Throws ErrorKind::Interrupted once a stop is requested.
    void check() const {
        if (stopRequested && stopRequested()) {
            throw Error(ErrorKind::Interrupted, stoppedOnRequest().message);
        }
    }

    void report(const Progress& progress) const {
        check();
        if (onProgress) {
            onProgress(progress);
        }
    }
};

/// Something that the user should know, though work goes on.
struct Notice {
    std::string message;
    bool warning = false;
};

class Stopwatch {
public:
    [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
    void restart() { start_ = Clock::now(); }

private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point start_ = Clock::now();
};

} // namespace headroom
