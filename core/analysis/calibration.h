#pragma once

// Temperature scaling (Guo et al., 2017), fitted to the table of scores that a checkpoint keeps.

#include "base/json.h"
#include "base/text_table.h"
#include "tasks/clip_scores.h"
#include "tasks/prediction.h"

namespace headroom {

/// An answer whose confidence is lower is "unsure", unless the user sets another threshold.
constexpr double usualUnsureBelow = 0.6;
/// With fewer held-out clips, a temperature would be a guess.
constexpr std::size_t leastCalibrationClips = 10;

/// A held-out clip's class, or the verdict on one of its tags.
struct Decision {
    double confidence = 0;
    bool isRight = false;
};

/// The decisions whose confidence lies in one tenth of the range.
struct ReliabilityBin {
    int tenth = 0;
    std::size_t count = 0;
    double confidence = 0; ///< Their mean.
    double accuracy = 0;
};

/// Those that have decisions.
std::vector<ReliabilityBin> reliabilityOf(std::span<const Decision> decisions);
/// The mean gap between confidence and accuracy over those bins.
double expectedCalibrationError(std::span<const Decision> decisions);

/// The one that gives these clips the lowest loss. Nothing if they are too few, or have no probabilities.
std::optional<double> fitTemperature(std::span<const ScoredClip> clips);
std::vector<Decision> decisionsOf(std::span<const ScoredClip> clips, double temperature);
/// One for each clip. With tags it is as sure as its least certain tag, and right if all are.
std::vector<Decision> answersOf(std::span<const ScoredClip> clips, double temperature);
/// Fills in the probabilities and the confidence of a class or of tags. It changes no label.
void calibrate(Prediction& prediction, Answer answer, double temperature);

struct Calibration {
    double temperature = 1;
    std::size_t fittedClips = 0;
    std::string judgedOn; ///< "test", or else the clips that it was fitted on: "validation" or "held-out".
    std::vector<Decision> before;
    std::vector<Decision> after;
    std::vector<Decision> answers;
};

/// Of the checkpoint that `source` stands for, if that is a run. `head` is empty for the first.
std::optional<Calibration> calibrationOf(const std::string& source, const std::string& head = {});

struct ModelPlan;
/// By the names of the heads that have one.
using Temperatures = std::map<std::string, double>;
constexpr const char* temperaturesEntry = "temperatures"; ///< In the config of an export.
/// From the run that the model is of, or from that entry. What cannot be read becomes a warning.
Temperatures temperaturesOf(const std::string& source, const ModelPlan& model, std::vector<Notice>& notices);

std::string describeCalibration(const Calibration& calibration);
/// What that threshold does to the held-out answers.
std::string describeUnsure(const Calibration& calibration, double threshold);
TextTable reliabilityTable(const Calibration& calibration);
Json toJson(const Calibration& calibration);

} // namespace headroom
