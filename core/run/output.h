#pragma once

#include "base/files.h"

namespace headroom {

/// The one rule for a file that the user names. It may replace an empty file, or an output of the same kind that
/// nobody has changed. With `force` it may replace any other, but never weights or a run's own files.
class Output {
public:
    /// As `force`, for a file from one of the window's dialogs, which ask before they name one that exists.
    static constexpr bool confirmed = true;

    /// Refuses a file that may not be replaced, so make it before the work. An empty path stands for no output.
    Output(fs::path file, std::string kind, bool force);

    /// Call it once the file is written, so that the same kind may replace it later.
    void remember() const;

private:
    fs::path file_;
    std::string kind_;
};

/// Whether only `force` lets an output of that kind replace the file. Refuses one that nothing may replace.
bool needsForce(const fs::path& file, const std::string& kind);

} // namespace headroom
