#pragma once

#include "data/split.h"

namespace headroom {

/// Writes every clip, used or not, with its label, group, split and fold as the experiment has them, and the source's
/// other columns. Opened as a source, the table gives the same clips in the same splits. A name that ends in .csv gets
/// commas, and any other tabs. Refuses to replace a file that the data is read from.
void exportSplit(const Dataset& dataset, const Split& split, const std::filesystem::path& file,
                 const Monitor& monitor = {});

/// Refuses an output that is this input, under any name.
void requireNoSource(const std::filesystem::path& input, const std::filesystem::path& output);
/// The same for the audio of these clips, and the tables that list them.
void requireNoSource(const std::vector<Clip>& clips, const std::filesystem::path& output);

} // namespace headroom
