#pragma once

// What the exports for Transformers and for ONNX share.

#include "jobs/requests.h"
#include "models/model_plan.h"

namespace headroom {

/// A folder that is new or empty, and appears whole.
class ExportFolder {
public:
    /// Refuses one that holds anything.
    explicit ExportFolder(const fs::path& folder);

    /// `write` puts the model's files into the folder that it is given. The model card is added.
    ModelExport fill(const ModelPlan& model, const std::string& source,
                     const std::function<ModelExport(const fs::path&)>& write) const;

private:
    fs::path target_;
};

/// As locateSource(), but it refuses a config with no weights.
ModelFiles locateExported(const std::string& source, const std::string& language, const Monitor& monitor);

} // namespace headroom
