#pragma once

#include "base/monitor.h"
#include "jobs/results.h"

#include <filesystem>
#include <vector>

namespace headroom {

/// Writes a run's best checkpoint, or any model that Headroom reads, as a folder for from_pretrained(). It ends at the
/// top tap, and adapters are merged. The folder appears whole, and one that holds anything is refused.
ModelExport exportModel(const std::string& source, const std::filesystem::path& folder, const Monitor& monitor = {});

} // namespace headroom
