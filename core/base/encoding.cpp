#include "base/encoding.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"

#include <iconv.h>
#include <uchardet/uchardet.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>

namespace headroom {
namespace {

constexpr std::string_view utf8Mark = "\xEF\xBB\xBF";

struct Utf8Counts {
    std::size_t characters = 0; ///< Beyond ASCII.
    std::size_t badBytes = 0;
};

Utf8Counts countUtf8(std::string_view bytes) {
    Utf8Counts counts;
    for (std::size_t at = 0; at < bytes.size();) {
        std::uint64_t word = 0;
        std::memcpy(&word, bytes.data() + at, bytes.size() - at >= sizeof(word) ? sizeof(word) : bytes.size() - at);
        if ((word & 0x8080808080808080ULL) == 0) {
            at += sizeof(word);
            continue;
        }
        utf8proc_int32_t point = 0;
        const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data() + at),
                                             static_cast<utf8proc_ssize_t>(bytes.size() - at), &point);
        counts.characters += length > 1 ? 1 : 0;
        counts.badBytes += length <= 0 ? 1 : 0;
        at += length > 0 ? static_cast<std::size_t>(length) : 1;
    }
    return counts;
}

/// What files under a name are really in: the superset that Windows writes, as browsers take it.
std::string supersetOf(const std::string& encoding) {
    static const std::map<std::string, std::string> supersets{{"iso-8859-1", "WINDOWS-1252"},
                                                              {"latin-1", "WINDOWS-1252"},
                                                              {"iso-8859-9", "WINDOWS-1254"},
                                                              {"tis-620", "WINDOWS-874"},
                                                              {"shift_jis", "CP932"},
                                                              {"shift-jis", "CP932"},
                                                              {"sjis", "CP932"},
                                                              {"euc-kr", "CP949"},
                                                              {"gb2312", "GB18030"}};
    const auto found = supersets.find(lowerCase(encoding));
    return found == supersets.end() ? encoding : found->second;
}

/// Empty if uchardet has no name for it.
std::string detectEncoding(std::string_view bytes) {
    const auto* first = std::ranges::find_if(bytes, [](char byte) { return (byte & 0x80) != 0; });
    bytes = bytes.substr(bytes.rfind('\n', static_cast<std::size_t>(first - bytes.begin())) + 1, mebibyte);
    const std::unique_ptr<uchardet, void (*)(uchardet_t)> detector(uchardet_new(), uchardet_delete);
    uchardet_handle_data(detector.get(), bytes.data(), bytes.size());
    uchardet_data_end(detector.get());
    const std::string name = uchardet_get_charset(detector.get());
    // No spreadsheet saves in these, and uchardet names them for one in twelve small tables in Windows-1252.
    constexpr std::array<std::string_view, 9> unusual{"ISO-8859-3",  "ISO-8859-4",  "ISO-8859-10",
                                                      "ISO-8859-13", "ISO-8859-15", "ISO-8859-16",
                                                      "IBM852",      "VISCII",      "MAC-CENTRALEUROPE"};
    return std::ranges::count(unusual, name) > 0 ? "WINDOWS-1252" : supersetOf(name);
}

void unifyLineEnds(std::string& text) {
    std::size_t kept = std::min(text.find('\r'), text.size());
    for (std::size_t i = kept; i < text.size(); ++i) {
        if (text[i] != '\r') {
            text[kept++] = text[i];
        } else if (i + 1 == text.size() || text[i + 1] != '\n') {
            text[kept++] = '\n';
        }
    }
    text.resize(kept);
}

void refuseNul(std::string_view text, const std::string& name) {
    if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos) {
        refuse("{}: is not a text file, as line {} has a NUL byte. Check that it is the right file; save a spreadsheet "
               "as CSV.",
               name, std::ranges::count(text.substr(0, nul), '\n') + 1);
    }
}

std::string convertWhole(std::string_view bytes, const std::string& encoding, const std::string& name, bool hasKey) {
    std::string text;
    text.reserve(bytes.size());
    Utf8Converter(encoding).convert(bytes, text);
    if (!bytes.empty()) {
        unifyLineEnds(text);
        refuse("{}:{}: the byte 0x{:02X} is not valid in {}. Correct it, or {}.", name,
               std::ranges::count(text, '\n') + 1, static_cast<unsigned char>(bytes.front()), encoding,
               hasKey ? R"(name the file's encoding in data.encoding, such as "cp1251")" : "save the file as UTF-8");
    }
    return text;
}

void* openIconv(const std::string& encoding) {
    iconv_t converter = iconv_open("UTF-8", encoding.c_str());
    if (reinterpret_cast<std::intptr_t>(converter) == -1) {
        refuse(R"(The encoding "{}" is unknown. Set data.encoding to one that `iconv -l` lists, such as "cp1251".)",
               printable(encoding));
    }
    return converter;
}

} // namespace

Utf8Converter::Utf8Converter(const std::string& encoding) : iconv_(openIconv(encoding), iconv_close) {}

bool Utf8Converter::convert(std::string_view& bytes, std::string& text) {
    std::array<char, 4096> buffer{};
    const auto step = [&](char** input, std::size_t* inputLeft) {
        char* output = buffer.data();
        std::size_t room = buffer.size();
        const int cause = iconv(iconv_.get(), input, inputLeft, &output, &room) == SIZE_MAX ? errno : 0;
        text.append(buffer.data(), output);
        return cause;
    };
    char* input = const_cast<char*>(bytes.data()); // iconv only reads it.
    std::size_t left = bytes.size();
    int cause = E2BIG;
    while (cause == E2BIG && left > 0) {
        cause = step(&input, &left);
    }
    step(nullptr, nullptr); // Some encodings hold a letter back, in case an accent follows.
    bytes.remove_prefix(bytes.size() - left);
    return cause != EILSEQ;
}

const char* wideEncodingOf(std::string_view head) {
    using namespace std::string_view_literals;
    if (head.starts_with("\xFF\xFE\0\0"sv) || head.starts_with("\0\0\xFE\xFF"sv)) {
        return head.front() == 0 ? "UTF-32BE" : "UTF-32LE";
    }
    const bool paired = head.size() >= 4;
    if (head.starts_with("\xFF\xFE") || (paired && head[0] != 0 && head[1] == 0 && head[3] == 0)) {
        return "UTF-16LE";
    }
    const bool isBig = head.starts_with("\xFE\xFF") || (paired && head[0] == 0 && head[1] != 0 && head[2] == 0);
    return isBig ? "UTF-16BE" : nullptr;
}

DecodedText decodeText(std::string bytes, const std::string& name, const std::optional<std::string>& stated) {
    std::string encoding = supersetOf(stated.value_or(""));
    const Utf8Counts utf8 = countUtf8(bytes);
    if (const char* wide = wideEncodingOf(bytes)) {
        encoding = wide;
    } else if (bytes.starts_with(utf8Mark) || (utf8.badBytes == 0 && utf8.characters > 0)) {
        encoding = "UTF-8";
    } else if (encoding.empty()) {
        refuseNul(bytes, name);
        // uchardet rules UTF-8 out at the first bad byte, and would have every other letter garbled for it.
        encoding = utf8.badBytes > utf8.characters ? detectEncoding(bytes) : "";
        encoding = encoding.empty() ? "UTF-8" : encoding;
    }
    const bool isReady = encoding == "UTF-8" && utf8.badBytes == 0;
    std::string text = isReady ? std::move(bytes) : convertWhole(bytes, encoding, name, stated.has_value());
    refuseNul(text, name);
    while (text.starts_with(utf8Mark)) {
        text.erase(0, utf8Mark.size());
    }
    if (text.ends_with('\x1A')) { // The end-of-file mark of DOS tools.
        text.pop_back();
    }
    unifyLineEnds(text);
    return {std::move(text), lowerCase(encoding).starts_with("utf") ? "" : encoding};
}

DecodedText readEncodedText(const std::filesystem::path& file, std::int64_t limit,
                            const std::optional<std::string>& stated) {
    std::error_code error;
    const auto size = static_cast<std::int64_t>(std::filesystem::file_size(file, error));
    if (error) {
        refuse("{}: cannot be read ({}). Check the path.", file, error.message());
    }
    if (size > limit) {
        refuse("{}: is {}, and the limit for this kind of file is {}. Check that it is the right file.", file,
               formatBytes(size), formatBytes(limit));
    }
    std::string bytes(static_cast<std::size_t>(size), '\0');
    if (!std::ifstream(file, std::ios::binary).read(bytes.data(), size)) {
        refuse("{}: cannot be read. Check its permissions.", file);
    }
    return decodeText(std::move(bytes), file, stated);
}

} // namespace headroom
