#pragma once

// Checked conversions from a setting's value. Each refusal completes a sentence that starts with the key's name.

#include "base/json.h"

#include <string>
#include <vector>

namespace headroom::values {

std::string text(const Json& value);
bool flag(const Json& value);
std::int64_t integer(const Json& value, std::int64_t least, std::int64_t most = 1'000'000'000);
double number(const Json& value, double least, double most);
/// Digits in quotes count as a number too.
bool isNumber(const Json& value);
std::int64_t bytes(const Json& value);
/// A list, a single item, or one string of items separated by commas.
std::vector<std::string> words(const Json& value);
/// The place of the value in `choices`.
std::size_t choice(const Json& value, const std::vector<std::string>& choices);

/// The value as TOML spells it.
std::string literal(const Json& value);

} // namespace headroom::values
