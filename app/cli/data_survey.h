#pragma once

// How `inspect`, `fix` and `split` are given a dataset, and read it.

#include "command_line.h"
#include "data/survey.h"
#include "models/model_spec.h"

namespace headroom {

void addDataArgument(CLI::App& parser, std::string& source);
void addFindUnderOption(CLI::App& parser, std::string& folder);

/// With no model, wav2vec2 base stands in.
ModelSpec specFor(const Experiment& experiment, const Context& context);
Survey readAndSurvey(Dataset dataset, const Experiment& experiment, const Context& context);
Survey openSurvey(const Experiment& experiment, const Context& context);
/// The same, after pointing the experiment at the missing files that are under `findUnder`, if that is given.
Survey openSurvey(Experiment& experiment, const std::string& findUnder, const Context& context, Report& report);
void tellNotices(const Survey& survey, const Context& context);

} // namespace headroom
