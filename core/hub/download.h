#pragma once

#include "hub/http.h"

namespace headroom {

struct RemoteFile {
    HttpRequest request;
    std::string name;       ///< For messages.
    std::int64_t bytes = 0; ///< 0 when unknown.
    std::string sha256;     ///< Empty when unknown.
};

/// Completes `partial`, over as many connections as that takes, and checks it. A damaged file is discarded.
void downloadWhole(const RemoteFile& download, const std::filesystem::path& partial, const Monitor& monitor);

[[noreturn]] void discardDamaged(const std::filesystem::path& partial, const std::string& name);

} // namespace headroom
