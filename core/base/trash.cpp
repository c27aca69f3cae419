#include "base/trash.h"

#include "base/files.h"
#include "base/format.h"
#include "base/system.h"
#include "base/text.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/stat.h>
#include <unistd.h>

namespace headroom {
namespace {

/// Of the path, or of the nearest folder above it that exists.
dev_t diskOf(fs::path path) {
    struct stat status {};
    while (::stat(path.c_str(), &status) != 0 && path.has_relative_path()) {
        path = path.parent_path();
    }
    return status.st_dev;
}

fs::path trashFor(const fs::path& path) {
    const fs::path data = resolvePath(environment("XDG_DATA_HOME").value_or("~/.local/share"));
    fs::path top = path.parent_path();
    const dev_t disk = diskOf(top);
    if (diskOf(data) == disk) {
        fs::create_directories(data);
        return data / "Trash";
    }
    while (top.has_relative_path() && diskOf(top.parent_path()) == disk) {
        top = top.parent_path();
    }
    return top / fmt::format(".Trash-{}", ::getuid());
}

std::string percentEncoded(std::string_view path) {
    std::string text;
    for (const char letter : path) {
        text += isAlphanumeric(letter, "/-_.~") ? std::string(1, letter) : fmt::format("%{:02X}", letter & 0xFF);
    }
    return text;
}

std::tm localTimeNow() {
    const std::time_t now = std::time(nullptr);
    std::tm parts{};
    ::localtime_r(&now, &parts);
    return parts;
}

} // namespace

fs::path moveToTrash(const fs::path& path) {
    const fs::path given = resolvePath(path);
    const fs::path source = fs::canonical(given.parent_path()) / given.filename();
    const fs::path trash = trashFor(source);
    const auto fail = [&](const std::string& cause) {
        refuse("{}: cannot be moved to the trash in {} ({}), and is left as it is. Delete it yourself if it is to go.",
               path, trash, cause);
    };
    for (const fs::path& folder : {trash, trash / "files", trash / "info"}) {
        if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) {
            fail(std::generic_category().message(errno));
        }
    }
    if (struct stat status{}; ::stat(trash.c_str(), &status) != 0 || status.st_uid != ::geteuid()) {
        fail("it belongs to another user");
    }
    for (int number = 1;; ++number) {
        const std::string name = source.filename().string() + (number == 1 ? "" : fmt::format(".{}", number));
        const fs::path note = trash / "info" / (name + ".trashinfo");
        fs::path target = trash / "files" / name;
        if (fs::exists(fs::symlink_status(target))) {
            continue;
        }
        // Whoever makes the note first has the name.
        if (const int claim = ::open(note.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600); claim >= 0) {
            ::close(claim);
        } else if (errno == EEXIST) {
            continue;
        }
        try {
            OutputFile(note, OutputFile::Mode::Replace)
                .write(fmt::format("[Trash Info]\nPath={}\nDeletionDate={:%FT%T}\n", percentEncoded(source.native()),
                                   localTimeNow()));
            fs::rename(source, target);
        } catch (const std::runtime_error& error) {
            ::unlink(note.c_str());
            fail(error.what());
        }
        return target;
    }
}

} // namespace headroom
