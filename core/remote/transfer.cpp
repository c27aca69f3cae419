#include "remote/transfer.h"

#include "base/digest.h"
#include "base/format.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>

namespace headroom {
namespace {

constexpr std::int64_t nanosecondsPerSecond = 1'000'000'000;

} // namespace

fs::path pathWithin(const fs::path& folder, const std::string& name) {
    const fs::path inner(name);
    if (name.empty() || inner.is_absolute() || std::ranges::count(inner, fs::path("..")) > 0) {
        refuse("{}: lies outside {}, so it is not copied.", printable(name), folder);
    }
    return folder / inner;
}

std::optional<FileVersion> versionOf(const fs::path& folder, const std::string& name) {
    // Only opening a file makes a network file system look at it anew.
    const int file = ::open(pathWithin(folder, name).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) {
        return std::nullopt;
    }
    struct stat status {};
    const bool isFile = ::fstat(file, &status) == 0 && S_ISREG(status.st_mode);
    ::close(file);
    const std::int64_t written = status.st_mtim.tv_sec * nanosecondsPerSecond + status.st_mtim.tv_nsec;
    return isFile ? std::optional(FileVersion{name, status.st_size, std::max<std::int64_t>(written, 0)}) : std::nullopt;
}

bool holdsVersion(const fs::path& folder, const FileVersion& file) {
    const auto own = versionOf(folder, file.name);
    const std::int64_t wholeSeconds = file.nanoseconds - file.nanoseconds % nanosecondsPerSecond;
    return own && own->size == file.size && (own->nanoseconds == file.nanoseconds || own->nanoseconds == wholeSeconds);
}

std::string readRange(const fs::path& file, std::int64_t offset, std::int64_t count) {
    std::ifstream stream(file, std::ios::binary);
    std::string bytes(static_cast<std::size_t>(std::max<std::int64_t>(count, 0)), '\0');
    stream.seekg(offset).read(bytes.data(), std::ssize(bytes));
    bytes.resize(static_cast<std::size_t>(stream.gcount()));
    return bytes;
}

fs::path Inbox::partOf(const FileVersion& file) const {
    const Digest key = Digest().with(fmt::format("{} {} {}", file.size, file.nanoseconds, file.name));
    return pathWithin(folder_, file.name).parent_path() / fmt::format(".{}.part", key.text());
}

std::int64_t Inbox::heldBytes(const FileVersion& file) const {
    std::error_code absent;
    const auto size = static_cast<std::int64_t>(fs::file_size(partOf(file), absent));
    return absent ? 0 : std::min(size, file.size);
}

bool Inbox::store(const FilePiece& piece) const {
    const FileVersion& file = piece.file;
    const fs::path part = partOf(file);
    fs::create_directories(part.parent_path());
    const std::int64_t held = heldBytes(file);
    if (piece.offset > held) {
        refuse("{}: another program has copied or removed it meanwhile. Try again.", pathWithin(folder_, file.name));
    }
    // In place, so that a piece which a dying link still delivers changes nothing.
    const int descriptor = ::open(part.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    int code = descriptor < 0 ? errno : 0;
    for (std::int64_t done = 0; code == 0 && done < std::ssize(piece.bytes);) {
        const ssize_t count = ::pwrite(descriptor, piece.bytes.data() + done,
                                       piece.bytes.size() - static_cast<std::size_t>(done), piece.offset + done);
        code = count < 0 && errno != EINTR ? errno : 0;
        done += std::max<ssize_t>(count, 0);
    }
    if (descriptor >= 0 && ::close(descriptor) != 0 && code == 0) {
        code = errno;
    }
    if (code != 0) {
        failWriting(pathWithin(folder_, file.name), code);
    }
    if (piece.offset + std::ssize(piece.bytes) < file.size) {
        return false;
    }
    const timespec written{file.nanoseconds / nanosecondsPerSecond, file.nanoseconds % nanosecondsPerSecond};
    ::utimensat(AT_FDCWD, part.c_str(), std::array{written, written}.data(), 0);
    fs::rename(part, pathWithin(folder_, file.name));
    return true;
}

} // namespace headroom
