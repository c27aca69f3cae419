#pragma once

#include "base/monitor.h"

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace headroom {

namespace fs = std::filesystem;

/// Reads a text file as UTF-8, whatever its encoding and line ends. A file over `limit` bytes is refused.
std::string readText(const fs::path& file, std::int64_t limit);

/// A file of any size, a pipe, or standard input for "-", read in pieces.
class InputFile {
public:
    /// The monitor can end a wait for input.
    InputFile(const fs::path& path, Monitor monitor);
    ~InputFile();
    InputFile(const InputFile&) = delete;
    InputFile& operator=(const InputFile&) = delete;

    /// Shorter only at the end.
    std::string read(std::int64_t count);
    [[nodiscard]] const std::string& name() const { return name_; }
    /// 0 for a pipe.
    [[nodiscard]] std::int64_t size() const;

private:
    std::string name_;
    Monitor monitor_;
    int descriptor_;
    bool ended_ = false;
};

/// Throws ErrorKind::DiskFull where the code means that, and otherwise refuses the path.
[[noreturn]] void failWriting(const fs::path& path, int code = errno);

/// A file whose every write is checked. A full disk throws ErrorKind::DiskFull.
class OutputFile {
public:
    enum class Mode { Replace, Append };

    OutputFile(fs::path path, Mode mode);
    ~OutputFile();
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;

    void write(std::string_view bytes);
    /// Waits until the bytes are on the disk, and closes the file.
    void finish();

private:
    fs::path path_;
    int descriptor_;
};

/// Writes beside the target and renames on commit(), so a reader sees the old file or the whole new one.
/// A file that it replaces keeps its permissions.
class AtomicFile {
public:
    explicit AtomicFile(const fs::path& target);
    ~AtomicFile();
    AtomicFile(const AtomicFile&) = delete;
    AtomicFile& operator=(const AtomicFile&) = delete;

    void write(std::string_view bytes) { file_.write(bytes); }
    void commit();

private:
    fs::path target_;
    fs::path aside_;
    OutputFile file_;
};

/// Of all its bytes, as Digest::text() gives it.
std::string checksumOf(const fs::path& file);

void writeAtomically(const fs::path& file, std::string_view bytes);
/// Renames, and waits until the new name is on the disk.
void renameDurably(const fs::path& from, const fs::path& to);
/// Points `link` at `target`, atomically. False on a disk that has no links.
bool replaceLink(const fs::path& link, const fs::path& target);

/// The whole lines of a file that may still grow. A file that is not there has none.
class LineTail {
public:
    explicit LineTail(fs::path file, std::int64_t offset = 0) : file_(std::move(file)), offset_(offset) {}
    /// Returns those that have come since the last call.
    void read(const std::function<void(const std::string&)>& visit);

private:
    fs::path file_;
    std::int64_t offset_;
};

/// Of the files in and under a folder, without following links.
std::int64_t folderBytes(const fs::path& folder);
/// Since the file was last written. Infinite if it is not there.
double secondsSinceWrite(const fs::path& file);

/// An advisory lock on a file, which the system frees if the process dies.
class FileLock {
public:
    explicit FileLock(const fs::path& file);
    ~FileLock();
    FileLock(const FileLock&) = delete;
    FileLock& operator=(const FileLock&) = delete;

    /// False when another holder has it.
    [[nodiscard]] bool tryLock() const;
    /// Waits until it is free, and reports that as `activity`.
    void lock(const Monitor& monitor = {}, const std::string& activity = {}) const;
    enum class State { Free, Held, Unsupported };
    /// Asking takes the lock for an instant.
    static State stateOf(const fs::path& file);

private:
    int descriptor_;
};

} // namespace headroom
