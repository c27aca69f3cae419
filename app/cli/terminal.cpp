#include "terminal.h"

#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "runs/wording.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <utility>

namespace headroom {
namespace {

std::size_t terminalColumns() {
    winsize size{};
    return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// A closed standard error must not end a run.
void writeError(const std::string& text) {
    static_cast<void>(std::fputs(text.c_str(), stderr));
}

} // namespace

Terminal::Terminal() : interactive_(::isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb") {}

void Terminal::show(const Event& event) {
    if (!std::holds_alternative<TraceChunk>(event)) {
        history_.add(event);
    }
    if (const auto line = describeMessage(event)) {
        printLine(*line);
    } else if (const auto* pause = std::get_if<PauseEvent>(&event)) {
        printLine(pause->paused ? "The run is paused." : "The run goes on.");
    } else if (const auto* progress = std::get_if<Progress>(&event)) {
        drawBar(describeProgress(*progress), progress->done, progress->total);
    } else if (const auto* step = std::get_if<StepEvent>(&event); step != nullptr && history_.start) {
        const auto peak = history_.memory.empty() ? 0 : history_.memory.back().stats.peakBytes;
        drawBar(fmt::format("{}, loss {:.3f}, peak {}", describePosition(history_), step->loss, formatBytes(peak)),
                step->step, history_.start.value().totalSteps);
    }
}

void Terminal::clearBar() {
    if (std::exchange(barVisible_, false)) {
        writeError("\r\033[K");
    }
}

bool Terminal::confirm(const std::string& question, const std::atomic<bool>& stop) {
    if (!interactive_ || ::isatty(STDIN_FILENO) == 0) {
        return false;
    }
    clearBar();
    writeError(question + " [y/N] ");
    for (pollfd input{STDIN_FILENO, POLLIN, 0}; ::poll(&input, 1, 100) <= 0;) { // A read would outlast Ctrl+C.
        if (stop) {
            writeError("\n");
            return false;
        }
    }
    std::string answer;
    std::getline(std::cin, answer);
    answer = lowerCase(trim(answer));
    return answer == "y" || answer == "yes";
}

void Terminal::printLine(const std::string& text) {
    clearBar();
    writeError(text + "\n");
}

void Terminal::drawBar(const std::string& text, std::int64_t done, std::int64_t total) {
    const bool due =
        interactive_ ? !barVisible_ || total == 0 || sinceDrawn_.seconds() >= 0.1 : sinceDrawn_.seconds() >= 10;
    if (!due) {
        return;
    }
    sinceDrawn_.restart();
    if (!interactive_) {
        printLine(text);
        return;
    }
    const std::size_t room = terminalColumns() - 1;
    const std::size_t width = std::clamp<std::size_t>(room - std::min(room, text.size() + 3), 5, 24);
    std::string line = text;
    if (total > 0) {
        const auto filled = width * static_cast<std::size_t>(std::min(done, total)) / static_cast<std::size_t>(total);
        line = fmt::format("[{:<{}}] {}", std::string(filled, '#'), width, text);
    }
    writeError("\r" + line.substr(0, room) + "\033[K");
    barVisible_ = true;
}

} // namespace headroom
