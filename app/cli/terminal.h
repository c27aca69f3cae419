#pragma once

#include "runs/history.h"

#include <atomic>

namespace headroom {

/// Shows events on standard error: a bar that redraws in place on a terminal, or a line now and then in a log.
class Terminal {
public:
    Terminal();
    ~Terminal() { clearBar(); }
    Terminal(const Terminal&) = delete;
    Terminal& operator=(const Terminal&) = delete;

    void show(const Event& event);
    void clearBar();
    /// False, with nothing asked, unless a person is at the terminal.
    bool confirm(const std::string& question, const std::atomic<bool>& stop);

private:
    void printLine(const std::string& text);
    void drawBar(const std::string& text, std::int64_t done, std::int64_t total);

    bool interactive_;
    bool barVisible_ = false;
    Stopwatch sinceDrawn_;
    RunHistory history_;
};

} // namespace headroom
