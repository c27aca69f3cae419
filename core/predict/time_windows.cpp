#include "predict/time_windows.h"

namespace headroom {
namespace {

/// Grown on both sides to `length`, as far as `within` allows.
TimeSpan widened(TimeSpan span, double length, TimeSpan within) {
    if (span.length() >= length) {
        return span;
    }
    const double start = std::max(std::min(span.middle() - length / 2, within.end - length), within.start);
    return {start, std::min(start + length, within.end)};
}

} // namespace

std::vector<TimeWindow> cutWindows(std::span<const TimeSpan> utterances, double seconds, double everySeconds,
                                   HeardSeconds model) {
    constexpr double negligible = 1e-3;
    std::vector<TimeWindow> windows;
    for (const TimeSpan& utterance : utterances) {
        const double longest = everySeconds > 0 ? everySeconds : std::min(longestUtteranceSeconds, model.most);
        const auto count = std::max(std::lround(std::ceil((utterance.length() - negligible) / longest)), 1L);
        const double step = everySeconds > 0 ? everySeconds : utterance.length() / static_cast<double>(count);
        const double heard = std::max(step - 1e-6, model.context); // No rounding is to widen a whole step.
        const auto startOf = [&](long window) {
            return window == count ? utterance.end : utterance.start + static_cast<double>(window) * step;
        };
        for (long window = 0; window < count; ++window) {
            const TimeSpan span{startOf(window), startOf(window + 1)};
            windows.push_back({span, widened(widened(span, heard, utterance), model.least, {0, seconds})});
        }
    }
    return windows;
}

std::vector<Passage> groupPassages(std::span<const TimeWindow> windows, double seconds, HeardSeconds model) {
    constexpr double longPause = 2;
    constexpr double margin = 0.2;
    std::vector<Passage> passages;
    for (std::size_t first = 0, end = 0; first < windows.size(); first = end) {
        for (end = first + 1; end < windows.size() && windows[end].span.start == windows[end - 1].span.end;) {
            ++end;
        }
        const TimeSpan utterance{windows[first].span.start, windows[end - 1].span.end};
        if (passages.empty() || utterance.start - passages.back().heard.end > longPause ||
            utterance.end - passages.back().heard.start + 2 * margin > model.most) {
            passages.push_back({utterance, first});
        }
        passages.back().heard.end = utterance.end;
        passages.back().endWindow = end;
    }
    for (Passage& passage : passages) {
        // Up to the middle of a pause, so that no sound is transcribed twice.
        const auto [start, end] = passage.heard;
        const double earliest = passage.firstWindow == 0 ? 0 : (windows[passage.firstWindow - 1].span.end + start) / 2;
        const double latest =
            passage.endWindow == windows.size() ? seconds : (end + windows[passage.endWindow].span.start) / 2;
        passage.heard =
            widened({std::max(start - margin, earliest), std::min(end + margin, latest)}, model.least, {0, seconds});
    }
    return passages;
}

std::vector<std::vector<TimedText>> dealWords(std::vector<TimedText> words, std::span<const TimeWindow> windows) {
    std::vector<std::vector<TimedText>> byWindow(windows.size());
    for (std::size_t window = 0; TimedText & word : words) {
        while (window + 1 < windows.size() &&
               word.span.middle() >= (windows[window].span.end + windows[window + 1].span.start) / 2) {
            ++window;
        }
        byWindow[window].push_back(std::move(word));
    }
    return byWindow;
}

std::string joinWords(std::span<const TimedText> words) {
    std::string text;
    for (const TimedText& word : words) {
        text.append(!text.empty() && word.followsSpace ? " " : "").append(word.text);
    }
    return text;
}

} // namespace headroom
