#pragma once

#include "data/clips/clip.h"

namespace headroom {

/// A path cell as this machine spells paths: with forward slashes, and without SpeechBrain's placeholder for the root,
/// a file:// or a range of bytes.
std::string writtenPath(std::string_view cell);
/// Tidy, and from `root` unless it starts with a slash, a tilde or a Windows drive.
std::string rootedPath(const std::string& written, const std::string& root);

/// Whether any of the sheet's first rows names a file that is there.
bool findsFirstFiles(const Sheet& sheet, const DataSettings& settings);

/// Makes a clip of each row: its path and its segment. A row that gives neither gets a fault in the sheet. Returns the
/// folder where the sheet's relative paths start.
std::string addClips(std::vector<Clip>& clips, const std::shared_ptr<Sheet>& sheet, const DataSettings& settings,
                     const Monitor& monitor);

} // namespace headroom
