// The start of the portable file. packaging/package links it statically, and appends a zip of the programs and their
// libraries. It unpacks them into the cache and becomes one of them, so a run that outlives it loses no file.
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <iostream>
#include <memory>
#include <vector>

namespace {

namespace fs = std::filesystem;

constexpr const char* ownFile = "/proc/self/exe";

std::string variable(const char* name, const std::string& otherwise = {}) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : otherwise;
}

/// In the folder that ownCacheFolder names, which cannot be called without the core's libraries.
fs::path programsFolder() {
    const std::string cache = variable("HEADROOM_CACHE", variable("XDG_CACHE_HOME", "~/.cache") + "/headroom");
    const bool inHome = cache == "~" || cache.starts_with("~/");
    return fs::absolute(inHome ? variable("HOME") + cache.substr(1) : cache) / "programs";
}

[[noreturn]] void refuseDamaged() {
    throw std::runtime_error(fs::read_symlink(ownFile).string() + ": is incomplete or damaged. Download it again.");
}

[[noreturn]] void throwSystemError(const fs::path& path) {
    throw fs::filesystem_error({}, path, {errno, std::generic_category()});
}

/// The file gets its name only when it is whole and its checksum is right.
void unpackEntry(archive* zip, archive_entry* entry, const fs::path& file) {
    fs::create_directories(file.parent_path());
    const fs::path partial = file.string() + ".partial-" + std::to_string(::getpid());
    const int output = ::open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC, archive_entry_perm(entry));
    if (output < 0) {
        throwSystemError(file);
    }
    try {
        std::array<char, 65536> block{};
        while (const ssize_t size = archive_read_data(zip, block.data(), block.size())) {
            if (size < 0) {
                refuseDamaged();
            }
            for (ssize_t done = 0, written = 0; done < size; done += written) {
                written = ::write(output, block.data() + done, static_cast<std::size_t>(size - done));
                if (written < 0) {
                    throwSystemError(file);
                }
            }
        }
        if (::close(output) != 0) {
            throwSystemError(file);
        }
        fs::rename(partial, file);
    } catch (...) {
        ::unlink(partial.c_str());
        throw;
    }
}

/// Unpacks every file that is missing or cut short, be it the first start, one after an interruption or one after a
/// cleaner of caches. Returns the zip's top folder, whose name has the version and a digest of the content.
fs::path unpack(const fs::path& programs) {
    const std::unique_ptr<archive, decltype(&archive_read_free)> zip(archive_read_new(), archive_read_free);
    archive_read_support_format_zip_seekable(zip.get());
    if (archive_read_open_filename(zip.get(), ownFile, 65536) != ARCHIVE_OK) {
        refuseDamaged();
    }
    fs::path top;
    int lock = -1;
    int status = ARCHIVE_OK;
    for (archive_entry* entry = nullptr; (status = archive_read_next_header(zip.get(), &entry)) == ARCHIVE_OK;) {
        const fs::path name = archive_entry_pathname(entry);
        top = programs / *name.begin();
        const auto isUnpacked = [&] {
            std::error_code missing;
            return fs::file_size(programs / name, missing) == static_cast<std::uintmax_t>(archive_entry_size(entry));
        };
        if (archive_entry_filetype(entry) != AE_IFREG || isUnpacked()) {
            continue;
        }
        if (lock < 0) { // Until exec. Without it, one start could replace the program that another already runs.
            fs::create_directories(programs);
            lock = ::open((programs / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
            ::flock(lock, LOCK_EX);
        }
        if (!isUnpacked()) {
            unpackEntry(zip.get(), entry, programs / name);
        }
    }
    if (status != ARCHIVE_EOF || top.empty()) {
        refuseDamaged();
    }
    return top;
}

void prepareWindow(const fs::path& top) {
    // The plugins of another Qt, such as OpenCV's or the desktop's, do not load into ours, which has none for Wayland.
    ::unsetenv("QT_PLUGIN_PATH");
    ::unsetenv("QT_QPA_PLATFORM_PLUGIN_PATH");
    if (variable("QT_QPA_PLATFORM").starts_with("wayland")) {
        ::setenv("QT_QPA_PLATFORM", "xcb", 1);
    }
    if (::access("/etc/fonts/fonts.conf", R_OK) != 0) {
        ::setenv("FONTCONFIG_FILE", (top / "lib/headroom/window/fonts/fonts.conf").c_str(), 0);
    }
}

} // namespace

int main(int argc, char** argv) {
    std::vector<char*> arguments(argv, argv + argc + 1);
    const bool hasOption = argc > 1 && std::string_view(argv[1]) == "--cli";
    if (hasOption) {
        arguments.erase(arguments.begin() + 1);
    }
    const bool isWindow = !hasOption && fs::path(argv[0]).filename() != "headroom-cli";
    try {
        const fs::path top = unpack(programsFolder());
        if (isWindow) {
            prepareWindow(top);
        }
        std::string program = top / "bin" / (isWindow ? "headroom" : "headroom-cli");
        arguments[0] = program.data();
        ::execv(program.c_str(), arguments.data());
        if (errno == ENOENT) { // It is there, so its loader is not.
            throw std::runtime_error("This system has no glibc. Headroom needs glibc 2.28 or later.");
        }
        throwSystemError(program);
    } catch (const fs::filesystem_error& error) {
        std::cerr << "error: " << error.path1().string() << ": " << error.code().message()
                  << ". Headroom unpacks itself there. Set HEADROOM_CACHE to a folder that has room, and where you may "
                     "write and run programs.\n";
    } catch (const std::exception& error) {
        std::cerr << "error: " << error.what() << '\n';
    }
    return 1;
}
