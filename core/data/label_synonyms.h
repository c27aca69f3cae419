#pragma once

#include <string>
#include <vector>

namespace headroom {

/// The same for labels that corpora use for one class, such as "anger", "Angry" and "ang", or "dog" and "dogs".
std::string meaningOfLabel(const std::string& label);

/// The first of the candidates that means the same, or else one that is a slip of the hand away. Empty if none is.
std::string likeliestLabel(const std::string& label, const std::vector<std::string>& candidates);

} // namespace headroom
