#pragma once

// Files in pieces, so that a copy goes on where it was cut. Both ends of a link use it, in both directions.

#include "base/files.h"

#include <optional>

namespace headroom {

/// A file as it was at one time.
struct FileVersion {
    std::string name; ///< Its path from the folder that is copied.
    std::int64_t size = 0;
    std::int64_t nanoseconds = 0; ///< When it was last written.
    bool operator==(const FileVersion&) const = default;
};

struct FilePiece {
    FileVersion file;
    std::int64_t offset = 0;
    std::string bytes;
};

/// Refuses a name that would lead out of the folder.
fs::path pathWithin(const fs::path& folder, const std::string& name);
/// Nothing unless it is a file that can be read.
std::optional<FileVersion> versionOf(const fs::path& folder, const std::string& name);
/// Whether the folder has that version, as far as its disk keeps times.
bool holdsVersion(const fs::path& folder, const FileVersion& file);
/// Fewer at the file's end, and none if it is gone.
std::string readRange(const fs::path& file, std::int64_t offset, std::int64_t count);

/// Takes the pieces of files into a folder. A file has its own name only once it is whole.
class Inbox {
public:
    explicit Inbox(fs::path folder) : folder_(std::move(folder)) {}

    /// Where its next piece starts.
    [[nodiscard]] std::int64_t heldBytes(const FileVersion& file) const;
    /// True once the file is whole. Until then, a piece may come twice.
    bool store(const FilePiece& piece) const;

private:
    [[nodiscard]] fs::path partOf(const FileVersion& file) const;

    fs::path folder_;
};

} // namespace headroom
