#include "base/files.h"

#include "base/digest.h"
#include "base/encoding.h"
#include "base/format.h"
#include "base/system.h"
#include "base/units.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <fstream>
#include <thread>
#include <utility>

namespace headroom {

void failWriting(const fs::path& path, int code) {
    const std::string cause = std::generic_category().message(code);
    const fs::path meant =
        path.extension().string().starts_with(".partial-") ? fs::path(path).replace_extension() : path;
    if (code == ENOSPC || code == EDQUOT || code == EFBIG) {
        throw Error(ErrorKind::DiskFull,
                    fmt::format("{}: cannot be written ({}). Free some space on that disk.", meant, cause));
    }
    refuse("{}: cannot be written ({}). Check that its folder exists and that you may write there.", meant, cause);
}

namespace {

int openForWriting(const fs::path& path, int flags) {
    const int descriptor = ::open(path.c_str(), flags | O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0) {
        failWriting(path);
    }
    return descriptor;
}

fs::path asideOf(const fs::path& target) {
    return fmt::format("{}.partial-{}", target, threadId());
}

/// A pipe, a device, or a link to an open descriptor, as /dev/stdout is. A rename would put a file in its place.
bool isStream(const fs::path& target) {
    std::error_code ignored;
    const auto isDescriptor = [&](const fs::path& link) {
        return fs::canonical(link.parent_path(), ignored) == fs::canonical("/proc/self/fd", ignored) && !ignored;
    };
    return fs::is_other(fs::status(target, ignored)) ||
           (fs::is_symlink(target, ignored) &&
            (isDescriptor(target) || isDescriptor(fs::read_symlink(target, ignored))));
}

} // namespace

std::string readText(const fs::path& file, std::int64_t limit) {
    return readEncodedText(file, limit, std::nullopt).text;
}

InputFile::InputFile(const fs::path& path, Monitor monitor)
    : name_(path == "-" ? "standard input" : path.string()), monitor_(std::move(monitor)),
      descriptor_(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) {
        refuse("{}: {}. Check the path and its permissions.", name_, std::strerror(errno));
    }
}

InputFile::~InputFile() {
    ::close(descriptor_);
}

std::string InputFile::read(std::int64_t count) {
    std::string bytes(static_cast<std::size_t>(count), '\0');
    std::size_t filled = 0;
    while (filled < bytes.size() && !ended_) {
        monitor_.check();
        if (pollfd waiting{descriptor_, POLLIN}; ::poll(&waiting, 1, 100) <= 0) {
            continue;
        }
        const ssize_t got = ::read(descriptor_, bytes.data() + filled, bytes.size() - filled);
        if (got < 0 && errno != EINTR && errno != EAGAIN) {
            refuse("{}: cannot be read: {}. Check that it is a file.", name_, std::strerror(errno));
        }
        ended_ = got == 0;
        filled += static_cast<std::size_t>(std::max<ssize_t>(got, 0));
    }
    bytes.resize(filled);
    return bytes;
}

std::int64_t InputFile::size() const {
    struct stat status {};
    return ::fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

OutputFile::OutputFile(fs::path path, Mode mode)
    : path_(std::move(path)), descriptor_(openForWriting(path_, mode == Mode::Append ? O_APPEND : O_TRUNC)) {}

OutputFile::~OutputFile() {
    if (descriptor_ >= 0) {
        ::close(descriptor_);
    }
}

void OutputFile::write(std::string_view bytes) {
    // The disk starts on the earlier parts of a large file, so that finish() has little to wait for.
    if (std::ssize(bytes) >= mebibyte && ::lseek(descriptor_, 0, SEEK_CUR) >= mebibyte) {
        ::sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    while (!bytes.empty()) {
        const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
        if (written >= 0) {
            bytes.remove_prefix(static_cast<std::size_t>(written));
        } else if (errno != EINTR) {
            failWriting(path_);
        }
    }
}

void OutputFile::finish() {
    if ((::fsync(descriptor_) != 0 && errno != EINVAL) || // A pipe has nothing to sync.
        ::close(std::exchange(descriptor_, -1)) != 0) {
        failWriting(path_);
    }
}

AtomicFile::AtomicFile(const fs::path& target)
    : target_(target), aside_(isStream(target) ? target : asideOf(target)), file_(aside_, OutputFile::Mode::Replace) {
    std::error_code ignored; // Some disks have no permissions.
    if (const fs::file_status former = fs::status(target, ignored); fs::is_regular_file(former)) {
        fs::permissions(aside_, former.permissions(), ignored);
    }
}

AtomicFile::~AtomicFile() {
    std::error_code ignored;
    if (aside_ != target_) {
        fs::remove(aside_, ignored);
    }
}

void AtomicFile::commit() {
    file_.finish();
    if (aside_ != target_) {
        renameDurably(aside_, target_);
    }
}

std::string checksumOf(const fs::path& file) {
    InputFile input(file, {});
    Checksum checksum;
    for (std::string piece; !(piece = input.read(mebibyte)).empty();) {
        checksum.add(piece);
    }
    return checksum.text();
}

void writeAtomically(const fs::path& file, std::string_view bytes) {
    AtomicFile output(file);
    output.write(bytes);
    output.commit();
}

void renameDurably(const fs::path& from, const fs::path& to) {
    if (::rename(from.c_str(), to.c_str()) != 0) {
        failWriting(to);
    }
    const int folder = ::open(fs::absolute(to).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        ::fsync(folder);
        ::close(folder);
    }
}

bool replaceLink(const fs::path& link, const fs::path& target) {
    const fs::path aside = asideOf(link);
    ::unlink(aside.c_str());
    if (::symlink(target.c_str(), aside.c_str()) != 0) {
        if (errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS) {
            return false;
        }
        failWriting(link);
    }
    renameDurably(aside, link);
    return true;
}

void LineTail::read(const std::function<void(const std::string&)>& visit) {
    std::ifstream stream(file_, std::ios::binary);
    stream.seekg(offset_);
    for (std::string line; std::getline(stream, line) && !stream.eof();) {
        offset_ += std::ssize(line) + 1;
        visit(line);
    }
}

std::int64_t folderBytes(const fs::path& folder) {
    std::int64_t bytes = 0;
    std::error_code gone; // A live run deletes checkpoints meanwhile.
    for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, gone), end;
         !gone && entry != end; entry.increment(gone)) {
        if (struct stat status{}; ::lstat(entry->path().c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
            bytes += status.st_size;
        }
    }
    return bytes;
}

double secondsSinceWrite(const fs::path& file) {
    std::error_code absent;
    const auto written = fs::last_write_time(file, absent);
    return absent ? HUGE_VAL : std::chrono::duration<double>(fs::file_time_type::clock::now() - written).count();
}

FileLock::State FileLock::stateOf(const fs::path& file) {
    const int descriptor = ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return State::Free;
    }
    const int code = ::flock(descriptor, LOCK_SH | LOCK_NB) == 0 ? 0 : errno;
    ::close(descriptor);
    return code == 0 ? State::Free : (code == EWOULDBLOCK ? State::Held : State::Unsupported);
}

FileLock::FileLock(const fs::path& file) : descriptor_(openForWriting(file, 0)) {}

FileLock::~FileLock() {
    ::close(descriptor_);
}

bool FileLock::tryLock() const {
    // Some cluster file systems have no locks. Work goes on there without one.
    return ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void FileLock::lock(const Monitor& monitor, const std::string& activity) const {
    constexpr std::chrono::milliseconds longestPause{200};
    for (std::chrono::milliseconds pause{1}; !tryLock(); pause = std::min(2 * pause, longestPause)) {
        monitor.report({activity});
        std::this_thread::sleep_for(pause);
    }
}

} // namespace headroom
