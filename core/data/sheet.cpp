#include "data/sheet.h"

#include "base/format.h"
#include "base/text.h"

namespace headroom {

std::string_view partName(Part part) {
    constexpr std::array names{"train", "validation", "test"};
    return names[static_cast<std::size_t>(part)];
}

std::optional<Part> partNamed(std::string_view name) {
    const std::string word = lowerCase(name.substr(0, name.find_first_of("-_. 0123456789")));
    if (word == "train" || word == "training") {
        return Part::Train;
    }
    if (word == "dev" || word == "devel" || word == "development" || word == "val" || word == "valid" ||
        word == "validation") {
        return Part::Validation;
    }
    return word == "test" || word == "testing" || word == "eval" ? std::optional(Part::Test) : std::nullopt;
}

std::string describeRoles(const Sheet& sheet) {
    const Roles& roles = sheet.roles;
    std::string text = fmt::format(R"({} has paths in "{}")", sheet.table.file.filename(), sheet.nameOf(roles.path));
    for (const auto& [column, role] : {std::pair{roles.start, "starts"},
                                       {roles.end, roles.endIsLength ? "lengths" : "ends"},
                                       {roles.split, "splits"}}) {
        text += column ? fmt::format(R"(, {} in "{}")", role, sheet.nameOf(column)) : "";
    }
    return printable(text);
}

} // namespace headroom
