#pragma once

#include "base/monitor.h"

#include <filesystem>
#include <vector>

namespace headroom {

struct ModelExport {
    std::filesystem::path folder;
    std::string className; ///< Of Transformers, as in "WavLMForXVector".
    std::string whyApart;  ///< Why the head is in a file of its own, beside an encoder. Empty if it is not.
    std::vector<std::string> files;
    std::vector<Notice> notices; ///< What was assumed, filled in or left out.
};

/// Writes a run's best checkpoint, or any model that Headroom reads, as a folder for from_pretrained(). It ends at the
/// top tap, and adapters are merged. The folder appears whole, and one that holds anything is refused.
ModelExport exportModel(const std::string& source, const std::filesystem::path& folder, const Monitor& monitor = {});
std::string describeExport(const ModelExport& exported);

} // namespace headroom
