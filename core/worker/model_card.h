#pragma once

#include "jobs/requests.h"
#include "models/model_plan.h"

namespace headroom {

/// An export's README: what the model is, how it was trained if `source` is a run, and Python that uses it.
std::string modelCard(const ModelPlan& model, const std::string& source, const ModelExport& exported);

} // namespace headroom
