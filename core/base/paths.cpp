#include "base/paths.h"

#include "base/text.h"

#include <algorithm>
#include <filesystem>

namespace headroom {

std::string_view fileNameOf(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

std::string_view folderOf(std::string_view path) {
    const std::size_t slash = path.rfind('/');
    return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view stemOf(std::string_view path) {
    const std::string_view name = fileNameOf(path);
    return name.substr(0, name.rfind('.'));
}

std::string extensionOf(std::string_view path) {
    return lowerCase(fileNameOf(path).substr(stemOf(path).size(), 12));
}

std::string_view commonFolder(std::string_view one, std::string_view other) {
    while (!one.empty() && !(other.starts_with(one) && (other.size() == one.size() || other[one.size()] == '/'))) {
        one = folderOf(one);
    }
    return one;
}

std::string shellQuoted(std::string_view word) {
    if (!word.empty() && std::ranges::all_of(word, [](char letter) { return isAlphanumeric(letter, "_-./=:,+"); })) {
        return std::string(word);
    }
    std::string quoted = "'";
    for (const char letter : word) {
        quoted += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
    }
    return quoted + "'";
}

NearPaths::NearPaths(std::string_view folder) {
    for (; !folder.empty() && folder != "/" && starts_.size() < 3; folder = folderOf(folder)) {
        starts_.push_back(std::string(folder) + '/');
        if (std::error_code ignored; std::filesystem::is_symlink(folder, ignored)) {
            break; // From there ".." leads elsewhere.
        }
    }
}

std::string NearPaths::spell(std::string_view path) const {
    std::string up;
    for (const std::string& start : starts_) {
        if (path.starts_with(start)) {
            return up.append(path.substr(start.size()));
        }
        up += "../";
    }
    return std::string(path);
}

} // namespace headroom
