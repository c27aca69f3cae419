#pragma once

// How a recording is cut for answers over time.

#include "tasks/prediction.h"

#include <cmath>
#include <span>

namespace headroom {

/// A longer one is cut into equal windows.
constexpr double longestUtteranceSeconds = 8;

struct TimelineOptions {
    static constexpr double shortestWindowSeconds = 0.02;

    double fromSeconds = HUGE_VAL; ///< A longer clip gets answers over time, and any other a single one.
    double everySeconds = 0;       ///< 0: an answer for each utterance.
    bool keepsSilence = false;
    std::optional<double> contextSeconds; ///< Unset: the length of a run's median training clip.
};

/// The lengths of audio that a model takes.
struct HeardSeconds {
    double least = 0;
    double most = HUGE_VAL; ///< At once.
    double context = 0;     ///< For a shorter window it hears this much, as far as the utterance has it.
};

struct TimeWindow {
    TimeSpan span;  ///< What its answer is about.
    TimeSpan heard; ///< That, and some of what is around a short one.
};

/// In order, and without overlap. Together they cover the utterances of a clip that lasts `seconds`.
std::vector<TimeWindow> cutWindows(std::span<const TimeSpan> utterances, double seconds, double everySeconds,
                                   HeardSeconds model);

/// Audio that a recogniser reads in one go.
struct Passage {
    TimeSpan heard;
    std::size_t firstWindow = 0;
    std::size_t endWindow = 0;
};

/// Passages end only at pauses. They span the short ones, which gives context and keeps a soft word that lies there.
std::vector<Passage> groupPassages(std::span<const TimeWindow> windows, double seconds, HeardSeconds model);

/// Gives each word to one window: the nearest to its middle.
std::vector<std::vector<TimedText>> dealWords(std::vector<TimedText> words, std::span<const TimeWindow> windows);
std::string joinWords(std::span<const TimedText> words);

} // namespace headroom
