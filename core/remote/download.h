#pragma once

// Bringing the files of a server's folder here. What is cut off goes on from the byte where it was.

#include "remote/server_link.h"

namespace headroom {

/// Whether a run or a watched script only ever appends to the file.
bool isAppendedTo(const std::string& name);

/// Brings the files in their order, and calls `arrived` for each that is then whole. Of a file that is appended to, it
/// brings only the new end, and of a file of lines only whole lines. False if some had changed since they were listed.
bool downloadFiles(ServerLink& link, const std::string& root, const std::vector<FileVersion>& files,
                   const fs::path& folder, const std::function<void(const FileVersion&)>& arrived,
                   const Monitor& monitor);

/// The same for one file of any name, as far as it went when it was listed.
void downloadGrowingFile(ServerLink& link, const std::string& root, const FileVersion& file, const fs::path& folder,
                         const Monitor& monitor);

/// Refuses a folder whose events go further than the server's.
void requireBehind(const fs::path& folder, const FileVersion& events, const std::string& host);

} // namespace headroom
