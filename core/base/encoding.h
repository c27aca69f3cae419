#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace headroom {

/// iconv, from one encoding to UTF-8.
class Utf8Converter {
public:
    /// Refuses an encoding that iconv lacks.
    explicit Utf8Converter(const std::string& encoding);

    /// Moves what it can from `bytes` to `text`. False if it stops at a bad byte, and not at or near the end.
    bool convert(std::string_view& bytes, std::string& text);

private:
    std::unique_ptr<void, int (*)(void*)> iconv_;
};

/// The UTF-16 or UTF-32 that a text's first four bytes declare, by a byte-order mark or by their zeros. Otherwise null.
const char* wideEncodingOf(std::string_view head);

struct DecodedText {
    std::string text;     ///< UTF-8 with \n line ends.
    std::string encoding; ///< Empty for Unicode.
};

/// Refuses bytes that are not text, and a bad byte with its line. `stated` is data.encoding, for files that have that
/// key. Without a name there, uchardet names the encoding of what is not Unicode.
DecodedText decodeText(std::string bytes, const std::string& name, const std::optional<std::string>& stated = {});
/// The same for a file of at most `limit` bytes.
DecodedText readEncodedText(const std::filesystem::path& file, std::int64_t limit,
                            const std::optional<std::string>& stated);

} // namespace headroom
