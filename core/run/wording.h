#pragma once

// Sentences about a run that the window and the terminal share.

#include "run/history.h"

namespace headroom {

std::string describeStart(const StartEvent& start);
std::string describeScores(const Scores& scores);
std::string describeEvaluation(const EvaluationEvent& evaluation);
std::string describeOutcome(const RunSummary& summary);
/// "Downloading model.safetensors: 120 MiB of 360 MiB"
std::string describeProgress(const Progress& progress);
/// "Epoch 2 of 6, step 50 of 240, 3 min 10 s left". The run has started.
std::string describePosition(const RunHistory& history);

} // namespace headroom
