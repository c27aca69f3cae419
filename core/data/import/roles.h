#pragma once

#include "data/sheet.h"

namespace headroom {

/// Gives each sheet's columns their roles: by the settings, else by its format, else by a guess. The first sheet
/// settles the label and the group, and later tables must have those columns.
void assignRoles(std::vector<Sheet>& sheets, const DataSettings& settings, const Monitor& monitor = {});

/// Whether a column's name is one that corpora give to their speakers.
bool namesSpeakers(std::string_view column);

} // namespace headroom
