#pragma once

// The pieces of what `inspect`, `fix` and `split` print. Each adds its fields and its lines to a report.

#include "context.h"
#include "data/query.h"
#include "data/survey.h"
#include "models/model_spec.h"

namespace headroom {

void reportSummary(Report& report, const Survey& survey);
void reportFindings(Report& report, const Survey& survey, const std::string& subject);
void reportSplit(Report& report, const Survey& survey);
void reportRows(Report& report, const Survey& survey, const ClipIds& ids, std::size_t most);
void reportClip(Report& report, const Dataset& dataset, const Clip& clip, const AudioSource& source,
                const Experiment& experiment, const ModelSpec& spec, const Monitor& monitor);
void reportLengthLimit(Report& report, const Survey& survey, double seconds, const Experiment& experiment,
                       const ModelSpec& spec);

} // namespace headroom
