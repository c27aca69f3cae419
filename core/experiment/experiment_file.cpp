#include "experiment/experiment_file.h"

#include "base/files.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "experiment/heads.h"
#include "experiment/keys.h"
#include "experiment/toml.h"
#include "experiment/values.h"

#include <algorithm>

namespace headroom {
namespace {

constexpr std::int64_t largestExperimentFile = 256 * mebibyte; // It may exclude a million clips by name.

Json jsonOf(const toml::node& node) {
    if (const auto* table = node.as_table()) {
        Json::object_t object;
        for (const auto& [name, value] : *table) {
            object.emplace_back(name.str(), jsonOf(value)); // Indexing would search all the keys before it.
        }
        return object;
    }
    if (const auto* array = node.as_array()) {
        Json items = Json::array();
        for (const toml::node& item : *array) {
            items.push_back(jsonOf(item));
        }
        return items;
    }
    return node.visit([](const auto& leaf) -> Json {
        using Leaf = std::decay_t<decltype(leaf)>;
        if constexpr (toml::is_string<Leaf> || toml::is_number<Leaf> || toml::is_boolean<Leaf>) {
            return leaf.get();
        } else {
            std::ostringstream text;
            text << leaf;
            return text.str();
        }
    });
}

std::string_view syntaxHint(std::string_view line) {
    if (line.find("“") != std::string_view::npos || line.find("‘") != std::string_view::npos) {
        return "Use straight quotes.";
    }
    if (line.find("\xC2\xA0") != std::string_view::npos) {
        return "The line has a no-break space. Type it again as a plain one.";
    }
    if (line.find('\\') != std::string_view::npos) {
        return "Write paths with forward slashes.";
    }
    return R"(Write key = value, with text in quotes and decimals with a point, as in label = "emotion".)";
}

/// The byte at which a parser position lies. Its columns count characters.
std::size_t offsetOf(const std::string& text, toml::source_position position) {
    std::size_t offset = 0;
    for (toml::source_index line = 1; line < position.line && offset < text.size(); ++line) {
        offset = std::min(text.find('\n', offset), text.size() - 1) + 1;
    }
    for (toml::source_index column = 1; column < position.column && offset < text.size(); ++column) {
        do {
            ++offset;
        } while (offset < text.size() && (static_cast<unsigned char>(text[offset]) & 0xC0U) == 0x80U);
    }
    return offset;
}

std::size_t lineEnd(const std::string& text, std::size_t offset) {
    return std::min(text.find('\n', offset), text.size());
}

/// The line of a key with so many parts that toml++, which limits only the depth of values, would overflow the stack.
std::optional<std::size_t> lineOfEndlessKey(std::string_view text) {
    constexpr int mostParts = 1000;
    std::size_t line = 1;
    int parts = 0;
    char quote = 0;
    for (const char letter : text) {
        if (letter == '\n') {
            ++line;
            parts = 0;
            quote = 0;
        } else if (quote != 0 || letter == '"' || letter == '\'') {
            quote = quote == 0 ? letter : (letter == quote ? '\0' : quote);
        } else if (letter == ',') {
            parts = 0;
        } else if (letter == '.' && ++parts == mostParts) {
            return line;
        }
    }
    return std::nullopt;
}

toml::table parseToml(const std::string& text, const fs::path& file) {
    if (const auto line = lineOfEndlessKey(text)) {
        refuse("{}:{}: this key has far too many parts. A key is written as section.key.", file, *line);
    }
    try {
        return toml::parse(text);
    } catch (const toml::parse_error& error) {
        const auto line = error.source().begin.line;
        const std::size_t start = offsetOf(text, {line, 1});
        refuse("{}:{}: {}. {}", file, line, error.description(),
               syntaxHint(std::string_view(text).substr(start, lineEnd(text, start) - start)));
    }
}

Experiment parseExperiment(const std::string& text, const fs::path& file) {
    const toml::table root = parseToml(text, file);
    if (const toml::node* version = root.get("format_version")) {
        checkFormatVersion(jsonOf(*version), experimentFormatVersion, file);
    }
    Experiment experiment;
    const auto apply = [&](const std::string& name, const toml::node& value, bool withContent = true) {
        try {
            if (root.at_path(name + "_groups") && (name == "data.validation" || name == "data.test")) {
                refuse("{0} and {0}_groups are both set. Keep one of them.", name);
            }
            setKey(experiment, name, withContent ? jsonOf(value) : Json::object(), {resolvePath(file).parent_path()});
        } catch (const Error& error) {
            refuse("{}:{}: {}", file, value.source().begin.line, error.what());
        }
    };
    for (const auto& [section, content] : root) {
        if (const auto* table = content.as_table()) {
            for (const auto& [name, value] : *table) {
                const std::string key = fmt::format("{}.{}", section.str(), name.str());
                const toml::table* head = section == "heads" ? value.as_table() : nullptr;
                apply(key, value, head == nullptr);
                if (head != nullptr) { // Key by key, so that a fault has its own line.
                    for (const auto& [ownName, own] : *head) {
                        apply(fmt::format("{}.{}", key, ownName.str()), own);
                    }
                }
            }
        } else if (section != "format_version") {
            apply(std::string(section.str()), content);
        }
    }
    return experiment;
}

std::pair<std::string, std::string> sectionAndName(const Key& key) {
    const std::size_t dot = key.name.rfind('.');
    return {key.name.substr(0, dot), key.name.substr(dot + 1)};
}

/// The lines that have a comment, made comments whole, so that a note keeps what it was about.
std::string commentedLines(std::string_view text) {
    std::string kept;
    for (const std::string& line : splitList(text, '\n')) {
        char quote = 0;
        std::size_t at = 0;
        for (; at < line.size() && (quote != 0 || line[at] != '#'); ++at) {
            if (quote == '"' && line[at] == '\\') {
                ++at;
            } else if (quote == 0 ? line[at] == '"' || line[at] == '\'' : line[at] == quote) {
                quote = quote == 0 ? line[at] : '\0';
            }
        }
        kept += at >= line.size() ? "" : (at == 0 ? "" : "# ") + line + '\n';
    }
    return kept;
}

/// A table under a header of its own, or with dotted keys.
bool isSpreadOut(const toml::node& node) {
    return node.is_table() && !node.as_table()->is_inline();
}

void eraseEntry(std::string& text, const toml::node& entry) {
    std::map<toml::source_index, toml::source_position, std::greater<>> endsByLine{
        {entry.source().begin.line, isSpreadOut(entry) ? entry.source().begin : entry.source().end}};
    if (isSpreadOut(entry)) {
        for (const auto& inner : *entry.as_table()) {
            endsByLine[inner.second.source().begin.line] = inner.second.source().end;
        }
    }
    for (const auto& [line, end] : endsByLine) {
        const std::size_t start = offsetOf(text, {line, 1});
        const std::size_t length = lineEnd(text, offsetOf(text, end)) + 1 - start;
        text.replace(start, length, commentedLines(text.substr(start, length)));
    }
}

/// Changes, adds or (for null) removes one key's line.
void patchKey(std::string& text, const Key& key, const Json& value) {
    const toml::table root = parseToml(text, {});
    const auto [section, name] = sectionAndName(key);
    const std::string line = fmt::format("{} = {}", name, values::literal(value));
    if (const toml::node* old = root.at_path(key.name).node()) {
        if (value.is_null() || isSpreadOut(*old)) {
            const std::string before = text;
            eraseEntry(text, *old);
            if (text != before) {
                patchKey(text, key, value);
            }
        } else {
            const std::size_t start = offsetOf(text, old->source().begin);
            const std::size_t length = offsetOf(text, old->source().end) - start;
            const std::string notes = commentedLines(text.substr(start, length));
            text.replace(start, length, values::literal(value));
            text.insert(offsetOf(text, {old->source().begin.line, 1}), notes);
        }
    } else if (const auto* table = root.at_path(section).as_table(); table != nullptr && !value.is_null()) {
        toml::source_position last = table->source().begin;
        const bool hasHeader = text[offsetOf(text, last)] == '[';
        for (const auto& entry : *table) {
            last = isSpreadOut(entry.second) ? last : std::max(last, entry.second.source().end);
        }
        text.insert(lineEnd(text, offsetOf(text, last)), "\n" + (hasHeader ? line : section + "." + line));
    } else if (!value.is_null()) {
        text += fmt::format("\n[{}]\n{}\n", section, line);
    }
}

/// Takes out the tables of heads that are gone, and starts one for each new head.
void patchHeadTables(std::string& text, const Experiment& old, const Experiment& experiment) {
    for (const HeadSettings& head : old.heads) {
        if (findHead(experiment.heads, head.name()) == nullptr) {
            patchKey(text, keyNamed("heads." + head.name()), nullptr);
        }
    }
    for (const HeadSettings& head : experiment.heads) {
        text += findHead(old.heads, head.name()) == nullptr ? fmt::format("\n[heads.{}]\n", head.name()) : "";
    }
}

/// The file's text with the experiment's values in it. Where it cannot be edited so, its comments go above a new text.
std::string patchedText(const fs::path& file, const Experiment& experiment) {
    const PathBase base{resolvePath(file).parent_path()};
    std::string comments;
    try {
        std::string text = readText(file, largestExperimentFile);
        const Experiment old = parseExperiment(text, file);
        comments = commentedLines(text);
        patchHeadTables(text, old, experiment);
        for (const Key* key : keysInFile(experiment)) {
            if (const Json value = key->read(experiment, base); value != key->read(old, base)) {
                patchKey(text, *key, value);
            }
        }
        if (parseExperiment(text, file) != experiment) {
            refuse("{}: cannot be edited in place.", file);
        }
        return text;
    } catch (const Error&) {
        return comments + experimentText(experiment, resolvePath(file).parent_path());
    }
}

} // namespace

bool isExperimentFile(const fs::path& file) {
    return lowerCase(file.extension().string()) == ".toml";
}

Experiment loadExperiment(const fs::path& file) {
    return parseExperiment(readText(file, largestExperimentFile), file);
}

void saveExperiment(const fs::path& file, const Experiment& experiment) {
    writeAtomically(fs::weakly_canonical(file), patchedText(file, experiment));
}

std::string experimentText(const Experiment& experiment, const fs::path& folder) {
    std::string text = fmt::format("format_version = {}\n", experimentFormatVersion);
    std::string openSection;
    for (const Key* key : keysInFile(experiment)) {
        const Json value = key->read(experiment, {folder});
        if (value.is_null() || (key->condition && !key->applies(experiment) && value == key->defaultValue())) {
            continue;
        }
        const auto [section, name] = sectionAndName(*key);
        if (section != openSection) {
            text += fmt::format("\n[{}]\n", section);
            openSection = section;
        }
        text += fmt::format("{} = {}\n", name, values::literal(value));
    }
    return text;
}

Json parseTypedValue(const std::string& text) {
    if (lineOfEndlessKey(text)) {
        return text;
    }
    try {
        const toml::table parsed = toml::parse("value = " + text);
        return parsed.size() == 1 ? jsonOf(*parsed.get("value")) : Json(text);
    } catch (const toml::parse_error&) {
        // A shell strips the quotes from ["cnn"], which leaves no valid TOML.
        const auto bare = trim(text);
        return bare.starts_with('[') && bare.ends_with(']') ? Json(splitList(bare.substr(1, bare.size() - 2)))
                                                            : Json(text);
    }
}

void applyAssignment(Experiment& experiment, const std::string& assignment, const fs::path& folder) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos) {
        refuse("--set {}: there is no value. Write section.key=value, as in train.batch=16.", assignment);
    }
    const std::string value(trim(assignment.substr(equals + 1)));
    try {
        setKey(experiment, std::string(trim(assignment.substr(0, equals))),
               value.empty() ? Json() : parseTypedValue(value), {folder, true});
    } catch (const Error& error) {
        refuse("--set: {}", error.what());
    }
}

std::string trainingCommand(const Experiment& experiment, const std::filesystem::path& file, const Experiment& stored,
                            const std::filesystem::path& out) {
    std::string command = "headroom-cli train" + (file.empty() ? "" : " " + shellQuoted(file.native()));
    for (const Key& key : experimentKeys()) {
        const Json value = key.read(experiment, {});
        if (value != (file.empty() ? key.defaultValue() : key.read(stored, {}))) {
            command += " --set " + shellQuoted(key.name + "=" + (value.is_null() ? "" : values::literal(value)));
        }
    }
    return command + " --out " + shellQuoted(out.native());
}

} // namespace headroom
