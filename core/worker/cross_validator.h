#pragma once

#include "analysis/cross_validation.h"

namespace headroom {

/// Trains a run for each fold and seed in `folder`, and gives the record that it keeps there. Called again, it resumes
/// where it was. A run that stops or fails ends it, by a throw. A finished record stays until another is whole.
Json crossValidate(const Experiment& experiment, const FoldDesign& design, const fs::path& folder,
                   const EventSink& sink, const RunControl& control);

} // namespace headroom
