#pragma once

#include "data/dataset.h"

namespace headroom {

/// Adds a table's rows. The first table settles the dataset's label and group columns; later ones must have them.
void importTable(Dataset& dataset, const std::filesystem::path& file, const DataSettings& settings);

/// Adds the audio under a folder. Its subfolders are classes, or splits (train, dev, test) that hold classes.
void importFolder(Dataset& dataset, const std::filesystem::path& folder, const Monitor& monitor);

} // namespace headroom
