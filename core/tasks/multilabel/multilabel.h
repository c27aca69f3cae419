#pragma once

// A target has the places of a clip's tags among the head's labels as its tokens, in order, and their names as its
// text.

#include "tasks/task.h"

namespace headroom {

const Task& multilabelTask();

// In tag_targets.cpp:
void readTags(TargetReader& reader);
/// Whether the data has such a column, and it says only yes or no of each clip.
bool holdsFlags(const Dataset& dataset, const std::string& column);

// In tag_scorer.cpp:
/// As a table of scores has it, so that the table gives the same scores again.
float tagProbability(float logit);
/// "angry;loud"
std::string spellTags(const std::vector<std::string>& labels, const std::vector<std::int64_t>& places);
std::unique_ptr<Scorer> makeTagScorer(const ScoredClips& scored, Scoring scoring);
void readTagScores(const ScoreRows& rows, std::vector<ScoredClip>& clips);

} // namespace headroom
