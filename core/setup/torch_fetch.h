#pragma once

#include "base/monitor.h"
#include "setup/torch_search.h"

namespace headroom {

/// What a fetch would download and where to, for the user to agree to.
std::string describeFetch(const TorchBuild& build);

/// Downloads a build with its CUDA libraries, and checks each file against its index's SHA-256. After a stop or a
/// failure it resumes where it was.
LibTorch fetchLibTorch(const TorchBuild& build, const Monitor& monitor);

} // namespace headroom
