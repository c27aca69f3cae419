#pragma once

#include "tasks/task.h"

namespace headroom {

const Task& classifyTask();

MetricInfo accuracyMetric();
/// For outputs that are a score for each label.
std::unique_ptr<Scorer> makeClassScorer(const ScoredClips& scored, Scoring scoring);

} // namespace headroom
