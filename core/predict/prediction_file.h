#pragma once

#include "predict/predictions.h"

#include <memory>

namespace headroom {

struct PredictionFormat {
    std::string_view extension;
    std::string_view title;
    bool isAnnotation = false; ///< It has times, and is of one recording.
};

const std::vector<PredictionFormat>& predictionFormats();
/// Refuses a name with another ending.
const PredictionFormat& predictionFormatOf(const std::filesystem::path& file);

/// In the name of an annotation, it stands for that of each recording.
constexpr std::string_view recordingPlaceholder = "{name}";

/// Saves predictions as they come: a table row by row, and annotations recording by recording. A file that is there
/// stays as it is until there is something to put in its place.
class PredictionFile {
public:
    /// Refuses what runs/output.h does, so make it before the work.
    static std::unique_ptr<PredictionFile> open(const std::filesystem::path& file, bool force, double unsureBelow);
    virtual ~PredictionFile() = default;

    virtual void add(const PredictionPart& part) = 0;
    /// After a failure or a stop it is not `isComplete`, and keeps what has come. Returns the files that were written.
    virtual std::vector<std::string> finish(bool isComplete) = 0;
};

} // namespace headroom
