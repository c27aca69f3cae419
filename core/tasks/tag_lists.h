#pragma once

// Cells that list several tags, as people and programs write them.

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace headroom {

/// The value of task.separator that leaves it to the data.
constexpr std::string_view guessedSeparator = "auto";

/// An empty separator parts nothing. Any other also reads a list as Python prints it, such as ['a', 'b'].
std::vector<std::string> splitTags(std::string_view cell, std::string_view separator);

/// A label that may be several tags.
struct TagList {
    std::string label;
    std::string separator;
    bool isPlain = false; ///< Other labels have its tags too, so there is little doubt.
};

/// The plainest among the labels. `setting` is task.separator.
std::optional<TagList> findTagList(const std::set<std::string>& labels, const std::string& setting);

/// The one that task.separator stands for, in cells that are known to list tags.
std::string separatorOf(const std::set<std::string>& cells, const std::string& setting);

} // namespace headroom
