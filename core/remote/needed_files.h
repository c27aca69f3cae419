#pragma once

// Which files another machine needs, to find the same clips and the same model.

#include "base/files.h"
#include "data/dataset.h"

#include <set>

namespace headroom {

/// The files that a source names, and those under its folders that are neither hidden nor in a run.
std::vector<fs::path> filesOfSource(const std::string& source, const Monitor& monitor);

/// The audio, the tables, and the small files in the sources' folders. Some may be missing.
std::set<std::string> filesOfData(const Dataset& dataset, const std::vector<std::string>& sources,
                                  const Monitor& monitor);
std::set<std::string> filesOfModel(const ModelSettings& model, const Monitor& monitor);

/// Of the rows whose audio is there under `root`, as if `root` were /. A whole copy has the digest of its original.
std::string digestOfClips(const Dataset& dataset, const std::string& root, const Monitor& monitor);

} // namespace headroom
