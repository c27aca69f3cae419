#pragma once

#include "experiment/experiment.h"

#include <filesystem>

namespace headroom {

/// The shell command that trains `experiment` into `out`, from any folder. It names `file`, which holds `stored`, and
/// sets what differs. With no file it sets all that is not the default.
std::string trainingCommand(const Experiment& experiment, const std::filesystem::path& file, const Experiment& stored,
                            const std::filesystem::path& out);

} // namespace headroom
