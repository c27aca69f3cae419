#include "base/encoding.h"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

namespace headroom {
namespace {

std::optional<std::string> toUtf8(std::string& bytes, const char* encoding) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<std::intptr_t>(converter) == -1) {
        return std::nullopt;
    }
    std::string text(bytes.size() * (std::string_view(encoding).starts_with("UTF-16") ? 3 : 6) / 2, '\0');
    char* input = bytes.data();
    char* output = text.data();
    std::size_t inputLeft = bytes.size();
    std::size_t outputLeft = text.size();
    iconv(converter, &input, &inputLeft, &output, &outputLeft);
    iconv_close(converter);
    if (inputLeft > 0) {
        return std::nullopt;
    }
    text.resize(text.size() - outputLeft);
    return text;
}

bool isUtf8(std::string_view bytes) {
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
        if (length <= 0) {
            return false;
        }
        at += static_cast<std::size_t>(length);
    }
    return true;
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

} // namespace

const char* likelyEncoding(std::string_view bytes) {
    const bool paired = bytes.size() >= 4;
    if (bytes.starts_with("\xFF\xFE") || (paired && bytes[0] != 0 && bytes[1] == 0 && bytes[3] == 0)) {
        return "UTF-16LE";
    }
    if (bytes.starts_with("\xFE\xFF") || (paired && bytes[0] == 0 && bytes[1] != 0 && bytes[2] == 0)) {
        return "UTF-16BE";
    }
    return "UTF-8";
}

std::optional<std::string> decodeText(std::string bytes) {
    const std::string_view encoding = likelyEncoding(bytes);
    std::optional<std::string> text;
    if (encoding == "UTF-8" && isUtf8(bytes)) {
        text = std::move(bytes);
    } else {
        text = toUtf8(bytes, encoding == "UTF-8" ? "WINDOWS-1252" : encoding.data());
    }
    if (!text || text->find('\0') != std::string::npos) {
        return std::nullopt;
    }
    constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";
    while (text->starts_with(byteOrderMark)) {
        text->erase(0, byteOrderMark.size());
    }
    if (text->ends_with('\x1A')) { // The end-of-file mark of DOS tools.
        text->pop_back();
    }
    unifyLineEnds(*text);
    return text;
}

} // namespace headroom
