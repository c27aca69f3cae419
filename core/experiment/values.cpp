#include "experiment/values.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"

#include <algorithm>
#include <cmath>

namespace headroom::values {
namespace {

std::optional<double> asNumber(const Json& value) {
    if (value.is_number()) {
        return value.get<double>();
    }
    return value.is_string() ? parseNumber(value.get_ref<const std::string&>()) : std::nullopt;
}

} // namespace

std::string text(const Json& value) {
    if (value.is_number_integer()) {
        return dumpJson(value);
    }
    if (!value.is_string()) {
        refuse("must be text in quotes, not {}.", literal(value));
    }
    return std::string(trim(value.get_ref<const std::string&>()));
}

bool flag(const Json& value) {
    return value.is_boolean() ? value.get<bool>() : choice(value, {"false", "true"}) == 1;
}

std::int64_t integer(const Json& value, std::int64_t least, std::int64_t most) {
    const auto parsed = asNumber(value);
    if (!parsed || *parsed != std::floor(*parsed) || *parsed < static_cast<double>(least) ||
        *parsed > static_cast<double>(most)) {
        refuse("must be a whole number from {} to {}, not {}.", least, most, literal(value));
    }
    return static_cast<std::int64_t>(*parsed);
}

double number(const Json& value, double least, double most) {
    const auto parsed = asNumber(value);
    if (!parsed || !(*parsed >= least && *parsed <= most)) {
        const bool hasComma = value.is_string() && text(value).find(',') != std::string::npos;
        refuse("must be a number from {} to {}, not {}.{}", least, most, literal(value),
               hasComma ? " Write decimals with a point." : "");
    }
    return *parsed;
}

bool isNumber(const Json& value) {
    return asNumber(value).has_value();
}

std::int64_t bytes(const Json& value) {
    const auto size = parseBytes(value.is_number() ? dumpJson(value) : text(value));
    if (!size || *size < kibibyte) {
        refuse(R"(must be "auto" or a size of at least 1 KiB with its unit, such as "2GiB" or "16 GB", not {}.)",
               literal(value));
    }
    return *size;
}

std::vector<std::string> words(const Json& value) {
    if (!value.is_array()) {
        return splitList(text(value));
    }
    std::vector<std::string> items;
    for (const Json& item : value) {
        items.push_back(text(item));
    }
    return items;
}

std::size_t choice(const Json& value, const std::vector<std::string>& choices) {
    const auto plain = [](std::string_view spelled) {
        std::string word = lowerCase(spelled);
        std::ranges::replace(word, '-', '_');
        return word;
    };
    const std::string word = plain(value.is_string() ? text(value) : literal(value));
    if (const auto found = std::ranges::find(choices, word, plain); found != choices.end()) {
        return static_cast<std::size_t>(found - choices.begin());
    }
    refuse("cannot be {}. Choose from: {}.", literal(value), listed(choices));
}

std::string literal(const Json& value) {
    if (value.is_number_float()) {
        return fmt::format("{}", value.get<double>());
    }
    if (!value.is_structured()) {
        return dumpJson(value);
    }
    std::vector<std::string> items;
    for (const auto& item : value.items()) {
        items.push_back((value.is_object() ? dumpJson(item.key()) + " = " : "") + literal(item.value()));
    }
    const std::string inside = listed(items, items.size());
    if (value.is_array() && inside.size() > 400) {
        return fmt::format("[\n    {},\n]", fmt::join(items, ",\n    "));
    }
    return value.is_object() ? "{ " + inside + " }" : "[" + inside + "]";
}

} // namespace headroom::values
