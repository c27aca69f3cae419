#include "tasks/tag_lists.h"

#include "base/text.h"

#include <array>
#include <map>
#include <span>

namespace headroom {
namespace {

/// Only lists have the first two. The others are also found in names and numbers.
constexpr std::array<std::string_view, 4> usualSeparators{";", "|", ",", "+"};

std::vector<std::string> quotedItems(std::string_view text) {
    std::vector<std::string> items;
    for (auto open = text.find_first_of("'\""); open != std::string_view::npos;) {
        const std::size_t close = std::min(text.find(text[open], open + 1), text.size());
        if (const auto item = trim(text.substr(open + 1, close - open - 1)); !item.empty()) {
            items.emplace_back(item);
        }
        open = text.find_first_of("'\"", close + 1);
    }
    return items;
}

/// Empty if it is one label, as a number with a decimal comma is.
std::vector<std::string> partsOfList(const std::string& label, std::string_view separator) {
    std::vector<std::string> parts = splitTags(label, separator);
    const auto isNumber = [](const std::string& part) { return parseNumber(part).has_value(); };
    if (parts.size() < 2 || (separator == "," && !label.starts_with('[') && std::ranges::all_of(parts, isNumber))) {
        parts.clear();
    }
    return parts;
}

std::optional<TagList> findListWith(const std::set<std::string>& labels, std::string_view separator) {
    // "Smith, Anna" and "Smith, John" share a part too, so at a comma it has to be a label by itself.
    const bool marksLists = separator == ";" || separator == "|";
    std::map<std::string, std::size_t> labelsWith;
    std::set<std::string> alone;
    for (const std::string& label : labels) {
        const std::vector<std::string> parts = splitTags(label, separator);
        for (const std::string& part : std::set(parts.begin(), parts.end())) {
            ++labelsWith[foldedCase(part)];
        }
        if (parts.size() == 1) {
            alone.insert(foldedCase(parts.front()));
        }
    }
    std::optional<TagList> doubtful;
    for (const std::string& label : labels) {
        for (const std::string& part : partsOfList(label, separator)) {
            const bool isShared = labelsWith[foldedCase(part)] > 1;
            if (marksLists ? isShared : alone.contains(foldedCase(part))) {
                return TagList{label, std::string(separator), true};
            }
            if (!doubtful && (marksLists || isShared)) {
                doubtful = {label, std::string(separator)};
            }
        }
    }
    return doubtful;
}

} // namespace

std::vector<std::string> splitTags(std::string_view cell, std::string_view separator) {
    cell = trim(cell);
    if (!separator.empty() && cell.starts_with('[') && cell.find(']') == cell.size() - 1) {
        const std::string_view items = trim(cell.substr(1, cell.size() - 2));
        if (items.starts_with('\'') || items.starts_with('"')) {
            return quotedItems(items);
        }
        return splitList(items, items.find(';') == std::string_view::npos ? ',' : ';');
    }
    std::vector<std::string> tags;
    while (!cell.empty()) {
        const std::size_t end = separator.empty() ? cell.size() : std::min(cell.find(separator), cell.size());
        if (const auto tag = trim(cell.substr(0, end)); !tag.empty()) {
            tags.emplace_back(tag);
        }
        cell.remove_prefix(std::min(end + separator.size(), cell.size()));
    }
    return tags;
}

std::optional<TagList> findTagList(const std::set<std::string>& labels, const std::string& setting) {
    if (setting != guessedSeparator) {
        return findListWith(labels, separatorOf(labels, setting));
    }
    std::optional<TagList> found;
    for (const std::string_view usual : usualSeparators) {
        if (auto own = findListWith(labels, usual); own && (!found || (own->isPlain && !found->isPlain))) {
            found = std::move(own);
        }
    }
    return found;
}

std::string separatorOf(const std::set<std::string>& cells, const std::string& setting) {
    if (setting != guessedSeparator) {
        return setting == "space" ? " " : (setting == "none" ? "" : setting);
    }
    for (const std::string_view usual : std::span(usualSeparators).first(3)) {
        if (std::ranges::any_of(cells,
                                [&](const std::string& cell) { return cell.find(usual) != std::string::npos; })) {
            return std::string(usual);
        }
    }
    for (const char* rare : {"+", "/"}) {
        if (const auto list = findListWith(cells, rare); list && list->isPlain) {
            return rare;
        }
    }
    return std::string(usualSeparators.front());
}

} // namespace headroom
