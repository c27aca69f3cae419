#pragma once

// Each takes UTF-8 with \n line ends, as readText() gives it. `file` stands for the text in messages.

#include "data/table/table.h"

namespace headroom {

/// CSV, TSV and their kin. The separator and the header row are found from where the audio paths are.
Table parseDelimited(std::string_view text, const std::filesystem::path& file);

bool looksLikeJson(std::string_view text);
/// JSON Lines, a list of objects, or one object keyed by id (which gives a column "ID"). A nested object gives columns
/// such as "wav.file", and a list gives its items with commas between them.
Table parseJsonTable(std::string_view text, const std::filesystem::path& file);

} // namespace headroom
