#pragma once

// Finds the files of a table that gives their names and not their folders.

#include "data/clips/sheet.h"

#include <unordered_map>

namespace headroom {

/// The audio under a folder, and under "audio" and the like beside a folder such as "metadata". It is listed at the
/// first question.
class FileSearch {
public:
    FileSearch(std::string root, const Monitor& monitor) : root_(std::move(root)), monitor_(monitor) {}

    /// By their paths from the root. A name may lack its extension.
    std::vector<std::string_view> filesNamed(std::string_view name);

private:
    void addFolder(const std::string& prefix);

    std::string root_;
    const Monitor& monitor_;
    bool isListed_ = false;
    std::unordered_map<std::string, std::vector<std::string>> byStem_;
};

/// Puts its folder before each bare name. Where files share a name, the row's other cells and the table's split tell
/// them apart, or the row gets a fault.
void locateBareNames(Sheet& sheet, FileSearch& search);

} // namespace headroom
