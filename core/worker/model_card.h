#pragma once

#include "models/model_plan.h"
#include "worker/model_export.h"

namespace headroom {

/// An export's README: what the model is, how it was trained if `source` is a run, and Python that uses it.
std::string modelCard(const ModelPlan& model, const std::string& source, const ModelExport& exported);

} // namespace headroom
