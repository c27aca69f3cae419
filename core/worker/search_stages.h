#pragma once

// The two parts of a search for the best model. In both, each line chooses from its own training clips alone.

#include "worker/search_folder.h"

namespace headroom {

constexpr const char* tuningWork = ":tuning";

/// The settings with which an encoder's search starts.
Json frozenSettings(const Experiment& experiment, const std::string& encoder);

/// Tries a frozen encoder's layers, their mixes, pooling, trimming and the penalty. What the experiment sets is left as
/// it is. Returns the seconds that its pass over the sample took.
double searchFrozen(SearchFolder& search, const std::string& encoder);

/// Tunes the layers below each line's tap, if the time allows, and keeps that where it wins.
void searchTuned(SearchFolder& search);

} // namespace headroom
