#pragma once

// The predictions for one recording, as the files of annotation tools and players.

#include "predict/predictions.h"

#include <span>

namespace headroom {

struct AnnotatedRecording {
    const PredictionHeader& header;
    const PredictedRecording& recording;
    std::span<const PredictionRow> rows;
    double unsureBelow = 0;
    std::filesystem::path file; ///< That the text is for.
};

/// These two have a tier for each head, number and head's words, and one that marks what is unsure.
std::string toTextGrid(const AnnotatedRecording& annotated);
std::string toElan(const AnnotatedRecording& annotated);
/// These two have one list, in which what is unsure ends in a question mark.
std::string toAudacityLabels(const AnnotatedRecording& annotated);
/// A recogniser's subtitles are timed by their words.
std::string toSubRip(const AnnotatedRecording& annotated);

} // namespace headroom
