#pragma once

// A receipt in the cache holds the kind and the checksum of what Headroom last wrote at a path. Without one, a file
// counts as the user's own.

#include "base/files.h"

namespace headroom {

constexpr std::string_view predictionsReceipt = "predictions";

void writeReceipt(const fs::path& file, std::string_view kind);
bool isUnchangedOutput(const fs::path& file, std::string_view kind);

/// Such a file holds a model's guesses, so a folder's labels never come from it.
inline bool isUneditedPrediction(const fs::path& file) {
    return isUnchangedOutput(file, predictionsReceipt);
}

} // namespace headroom
