#include "base/text.h"

#include "base/format.h"

#include <utf8proc.h>

#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <locale>
#include <memory>

namespace headroom {
namespace {

std::string inForm(const std::string& text, utf8proc_uint8_t* (*convert)(const utf8proc_uint8_t*)) {
    const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> converted(
        isAscii(text) ? nullptr : convert(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), std::free);
    return converted ? reinterpret_cast<const char*>(converted.get()) : text;
}

/// Of a text's first character, and negative if that is not UTF-8.
utf8proc_int32_t codePointOf(const std::string& character) {
    utf8proc_int32_t point = -1;
    utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(character.data()), std::ssize(character), &point);
    return point;
}

/// Whether the first character that is no mark or apostrophe is a letter with case.
bool leadsToCasedLetter(auto first, auto last) {
    for (; first != last; ++first) {
        const std::string_view category = utf8proc_category_string(codePointOf(*first));
        if (category != "Mn" && category != "Me" && category != "Cf" && category != "Lm" && category != "Sk" &&
            std::string_view("'.:·‘’").find(*first) == std::string_view::npos) {
            return category == "Lu" || category == "Ll" || category == "Lt";
        }
    }
    return false;
}

/// A surrogate becomes the replacement character.
void appendUtf8(std::string& text, char32_t point) {
    const auto code = static_cast<utf8proc_int32_t>(point);
    std::array<utf8proc_uint8_t, 4> bytes{};
    const auto length = utf8proc_encode_char(utf8proc_codepoint_valid(code) ? code : 0xFFFD, bytes.data());
    text.append(bytes.begin(), bytes.begin() + length);
}

/// The letters that a small one folds to, which are several where it has no capital of its own.
std::string foldedLetters(const std::string& character) {
    std::array<utf8proc_int32_t, 4> points{};
    const utf8proc_int32_t point = codePointOf(character);
    if (point < 0 || utf8proc_category(point) != UTF8PROC_CATEGORY_LL ||
        utf8proc_decompose_char(point, points.data(), std::ssize(points), UTF8PROC_CASEFOLD, nullptr) < 2) {
        return character;
    }
    std::string letters;
    for (std::size_t i = 0; i < points.size() && points[i] != 0; ++i) {
        appendUtf8(letters, static_cast<char32_t>(points[i]));
    }
    return letters;
}

bool isBlank(char letter) {
    return letter == ' ' || letter == '\t' || letter == '\n' || letter == '\r';
}

/// Takes the digits off the front of a text, and gives them without their leading zeros.
std::string_view takeDigits(std::string_view& text) {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

} // namespace

std::string_view trim(std::string_view text) {
    constexpr std::string_view noBreakSpace = "\xC2\xA0";
    while (!text.empty() && (isBlank(text.front()) || text.starts_with(noBreakSpace))) {
        text.remove_prefix(isBlank(text.front()) ? 1 : noBreakSpace.size());
    }
    while (!text.empty() && (isBlank(text.back()) || text.ends_with(noBreakSpace))) {
        text.remove_suffix(isBlank(text.back()) ? 1 : noBreakSpace.size());
    }
    return text;
}

std::string lowerCase(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') {
            letter = static_cast<char>(letter - 'A' + 'a');
        }
    }
    return lower;
}

std::string capitalised(std::string text) {
    if (!text.empty() && text.front() >= 'a' && text.front() <= 'z') {
        text.front() = static_cast<char>(text.front() - 'a' + 'A');
    }
    return text;
}

bool isAscii(std::string_view text) {
    return std::ranges::none_of(text, [](char letter) { return (letter & 0x80) != 0; });
}

bool isAlphanumeric(char letter, std::string_view marks) {
    return std::isalnum(letter, std::locale::classic()) || marks.find(letter) != std::string_view::npos;
}

std::string foldedCase(std::string_view text) {
    return isAscii(text) ? lowerCase(text) : inForm(std::string(text), utf8proc_NFKC_Casefold);
}

std::vector<std::string> charactersOf(const std::string& text) {
    std::vector<std::string> characters;
    for (const char byte : text) {
        if (characters.empty() || (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U) {
            characters.emplace_back();
        }
        characters.back() += byte;
    }
    return characters;
}

std::string inCase(const std::string& text, bool upper) {
    std::string changed;
    for (const std::string& character : charactersOf(text)) {
        if (const utf8proc_int32_t point = codePointOf(character); point < 0) {
            changed += character;
        } else {
            appendUtf8(changed, static_cast<char32_t>(upper ? utf8proc_toupper(point) : utf8proc_tolower(point)));
        }
    }
    return changed;
}

std::string inFullCase(const std::string& text, bool upper) {
    const std::vector<std::string> characters = charactersOf(text);
    std::string changed;
    for (auto own = characters.begin(); own != characters.end(); ++own) {
        if (upper) {
            changed += foldedLetters(*own);
        } else if (*own == "Σ" && leadsToCasedLetter(std::reverse_iterator(own), characters.rend()) &&
                   !leadsToCasedLetter(own + 1, characters.end())) {
            changed += "ς";
        } else {
            changed += *own == "İ" ? "i\u0307" : *own;
        }
    }
    return inCase(changed, upper);
}

std::string composedForm(const std::string& text) {
    return inForm(text, utf8proc_NFC);
}

std::string decomposedForm(const std::string& text) {
    return inForm(text, utf8proc_NFD);
}

std::string looseForm(const std::string& text) {
    std::string form = foldedCase(text);
    std::erase_if(form, [](char letter) { return letter == ' ' || letter == '_'; });
    form.erase(form.find_last_not_of(".,;") + 1);
    return form;
}

std::vector<std::string> splitList(std::string_view text, char separator) {
    std::vector<std::string> pieces;
    while (!text.empty()) {
        const std::size_t end = std::min(text.find(separator), text.size());
        if (const auto piece = trim(text.substr(0, end)); !piece.empty()) {
            pieces.emplace_back(piece);
        }
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return pieces;
}

std::optional<std::int64_t> parseInteger(std::string_view text) {
    text = trim(text);
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::optional<double> parseNumber(std::string_view text) {
    text = trim(text);
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const bool whole = error == std::errc{} && end == text.data() + text.size();
    return whole && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

bool naturalLess(std::string_view left, std::string_view right) {
    const bool plainly = left < right;
    const auto isDigit = [](char letter) { return letter >= '0' && letter <= '9'; };
    while (!left.empty() && !right.empty()) {
        if (isDigit(left.front()) && isDigit(right.front())) {
            const std::string_view one = takeDigits(left);
            const std::string_view other = takeDigits(right);
            if (one != other) {
                return std::pair(one.size(), one) < std::pair(other.size(), other);
            }
        } else if (left.front() != right.front()) {
            return left < right;
        } else {
            left.remove_prefix(1);
            right.remove_prefix(1);
        }
    }
    return left.empty() && (!right.empty() || plainly);
}

std::string listed(const std::vector<std::string>& items, std::size_t limit) {
    const auto shown = static_cast<std::ptrdiff_t>(std::min(limit, items.size()));
    const std::string text = fmt::format("{}", fmt::join(items.begin(), items.begin() + shown, ", "));
    return items.size() > limit ? fmt::format("{} and {} more", text, items.size() - limit) : text;
}

std::string counted(std::size_t count, std::string_view noun, std::string_view plural) {
    if (count == 1) {
        return fmt::format("1 {}", noun);
    }
    return plural.empty() ? fmt::format("{} {}s", count, noun) : fmt::format("{} {}", count, plural);
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
    const std::string lower = lowerCase(word.substr(0, 200));
    const auto best = std::ranges::min_element(candidates, {}, [&](const std::string& candidate) {
        return editDistance<std::string_view>(lower, lowerCase(candidate));
    });
    return best == candidates.end() ? std::string() : *best;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates) {
    const std::string best = nearest(word, candidates);
    const bool near =
        2 * editDistance<std::string_view>(lowerCase(word.substr(0, 200)), lowerCase(best)) <= best.size();
    return near ? fmt::format(R"( Did you mean "{}"?)", best) : "";
}

std::string printable(std::string_view text) {
    std::string shown;
    while (!text.empty()) {
        const auto plain =
            std::ranges::find_if(text, [](char letter) { return letter < ' ' || letter > '~'; }) - text.begin();
        shown.append(text, 0, static_cast<std::size_t>(plain));
        text.remove_prefix(static_cast<std::size_t>(plain));
        if (text.empty()) {
            break;
        }
        utf8proc_int32_t point = 0;
        const auto length =
            utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &point);
        const utf8proc_category_t category = utf8proc_category(length > 0 ? point : '?');
        const bool hidden = category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF;
        appendUtf8(shown, length < 0 ? U'\uFFFD' : hidden ? U' ' : static_cast<char32_t>(point));
        text.remove_prefix(static_cast<std::size_t>(std::max<utf8proc_ssize_t>(length, 1)));
    }
    return shown;
}

} // namespace headroom
