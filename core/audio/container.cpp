#include "audio/container.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <optional>
#include <utility>

namespace headroom {
namespace {

constexpr std::int64_t unknownSize = std::numeric_limits<std::int64_t>::max();

/// Bytes beyond the end count as absent. A number with the top bit of 64 set is `unknownSize`.
std::int64_t numberAt(const AudioFile& file, std::int64_t offset, std::int64_t width, std::endian order) {
    std::string bytes = file.read(offset, width);
    if (order == std::endian::little) {
        std::ranges::reverse(bytes);
    }
    std::uint64_t number = 0;
    for (const char byte : bytes) {
        number = number << 8U | static_cast<unsigned char>(byte);
    }
    return static_cast<std::int64_t>(std::min<std::uint64_t>(number, unknownSize));
}

bool holdsAt(const AudioFile& file, std::int64_t offset, std::string_view bytes) {
    return file.read(offset, std::ssize(bytes)) == bytes;
}

bool isChunkName(std::string_view name) {
    return name.size() == 4 && std::ranges::all_of(name, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

std::int64_t pastId3Tags(const AudioFile& file) {
    std::int64_t offset = 0;
    while (holdsAt(file, offset, "ID3")) {
        std::int64_t size = 0;
        for (const char sevenBits : file.read(offset + 6, 4)) {
            size = size * 128 + (sevenBits & 0x7F);
        }
        offset += 10 + size;
    }
    return offset;
}

/// A program that writes to a pipe cannot go back to the header, and states about 2 or 4 GiB, or 8 EiB.
bool standsForUnknown(std::int64_t size) {
    constexpr std::array<std::int64_t, 4> usual{0x7F000000, 0x80000000, 0x100000000, unknownSize};
    return std::ranges::any_of(usual, [size](std::int64_t mark) { return std::abs(size - mark) <= 0x20000; });
}

struct Chunk {
    std::int64_t body = 0;
    std::int64_t size = 0;
};

bool outlastsFile(const AudioFile& file, const Chunk& chunk) {
    constexpr std::int64_t slack = 8;
    // Some programs put the size of the whole file there.
    const bool isOfFile = chunk.size == file.size() || chunk.size == file.size() - 8;
    return chunk.size > file.size() - chunk.body + slack && !isOfFile && !standsForUnknown(chunk.size);
}

struct ChunkStyle {
    std::endian order;
    std::int64_t nameBytes = 4;
    std::int64_t sizeBytes = 4;
    std::int64_t alignment = 2;
    bool sizeCountsHeader = false;
};

/// Returns the chunk of that name, or an earlier one that the file ends in.
std::optional<Chunk> findChunk(const AudioFile& file, std::int64_t offset, std::string_view wanted,
                               const ChunkStyle& style) {
    const std::int64_t header = style.nameBytes + style.sizeBytes;
    while (isChunkName(file.read(offset, 4))) {
        const std::int64_t stated = numberAt(file, offset + style.nameBytes, style.sizeBytes, style.order);
        const Chunk chunk{offset + header, std::max<std::int64_t>(stated - (style.sizeCountsHeader ? header : 0), 0)};
        if (holdsAt(file, offset, wanted) || chunk.size > file.size() - chunk.body) {
            return chunk;
        }
        offset = chunk.body + (chunk.size + style.alignment - 1) / style.alignment * style.alignment;
        if (style.alignment == 2 && chunk.size % 2 == 1 && !holdsAt(file, offset - 1, {"\0", 1})) {
            --offset; // Its writer left out the padding.
        }
    }
    return std::nullopt;
}

bool endsInChunk(const AudioFile& file, std::int64_t offset, std::string_view name, const ChunkStyle& style) {
    const auto chunk = findChunk(file, offset, name, style);
    return chunk && outlastsFile(file, *chunk);
}

/// Whether what follows a WAV's stated samples is more of them, as after a recorder that never closed its file.
bool samplesGoOn(const AudioFile& file, const Chunk& data, std::endian order) {
    constexpr std::int64_t mostStrayBytes = 1024;
    if (data.size >= file.size() - data.body - (data.size == 0 ? 0 : mostStrayBytes)) {
        return false;
    }
    const std::int64_t end = data.body + data.size;
    const auto startsChunk = [&](std::int64_t at) {
        return holdsAt(file, at, "ID3") || holdsAt(file, at, "APETAGEX") || holdsAt(file, at, "LIST") ||
               (isChunkName(file.read(at, 4)) && numberAt(file, at + 4, 4, order) <= file.size() - at);
    };
    const auto isBlank = [&](std::int64_t at) {
        return file.read(at, mostStrayBytes).find_first_not_of('\0') == std::string::npos;
    };
    const bool isPadding = data.size > 0 && isBlank(end) && isBlank(end + (file.size() - end) / 2);
    return !startsChunk(end) && !startsChunk(end + data.size % 2) && !isPadding;
}

bool startsWave(const AudioFile& file, std::int64_t offset) {
    return holdsAt(file, offset + 8, "WAVE");
}

std::endian orderOfWave(const AudioFile& file, std::int64_t offset) {
    return holdsAt(file, offset, "RIFX") ? std::endian::big : std::endian::little;
}

Container examineWave(const AudioFile& file, std::int64_t offset) {
    Container container;
    while (true) {
        const std::endian order = orderOfWave(file, offset);
        const std::int64_t end = offset + 8 + numberAt(file, offset + 4, 4, order);
        if (end > offset + 12 && startsWave(file, end)) {
            container.links.push_back({offset, end - offset});
            container.isChained = true;
            offset = end;
            continue;
        }
        container.links.push_back({offset, file.size() - offset});
        if (auto data = findChunk(file, offset + 12, "data", {order})) {
            if (holdsAt(file, offset + 12, "ds64")) {
                data->size = numberAt(file, offset + 28, 8, order);
            }
            container.isCut = outlastsFile(file, *data);
            container.links.back().outrunsHeader = samplesGoOn(file, *data, order);
        }
        return container;
    }
}

std::int64_t findOggPage(const AudioFile& file, std::int64_t offset) {
    constexpr std::int64_t block = 65536;
    for (; offset < file.size(); offset += block) {
        if (const auto at = file.read(offset, block + 4).find({"OggS\0", 5}); at != std::string::npos) {
            return offset + static_cast<std::int64_t>(at);
        }
    }
    return file.size();
}

/// FFmpeg goes on into a Vorbis stream that has the channels and rate of the one before, and another serial number.
bool continuesVorbis(const AudioFile& file, std::int64_t earlierPage, std::int64_t page) {
    return holdsAt(file, page + 28, "\x01vorbis") && holdsAt(file, page + 28, file.read(earlierPage + 28, 16)) &&
           !holdsAt(file, page + 14, file.read(earlierPage + 14, 4));
}

/// The last page need not say that it is the last: many recorders never mark it.
Container examineOgg(const AudioFile& file, std::int64_t offset) {
    constexpr std::size_t pageHeader = 27;
    Container container{{{offset, file.size() - offset}}};
    if (holdsAt(file, offset + 28, "OpusHead")) {
        const std::int64_t madeFrom = numberAt(file, offset + 40, 4, std::endian::little);
        constexpr std::array rates{8000, 12000, 16000, 24000};
        const auto* rate = std::ranges::lower_bound(rates, madeFrom);
        container.countedRate = madeFrom > 0 && rate != rates.end() ? *rate : 0;
    }
    bool wasFirstPage = true;
    std::int64_t firstPage = offset;
    for (std::int64_t before = offset; offset < file.size();) {
        const std::string page = file.read(offset, pageHeader + 255);
        if (!std::string_view("OggS").starts_with(page.substr(0, 4))) {
            offset = findOggPage(file, ++before);
            before = offset;
            continue;
        }
        const std::size_t pieces = page.size() < pageHeader ? 0 : static_cast<unsigned char>(page[pageHeader - 1]);
        const bool isFirstPage = page.size() >= pageHeader && (page[5] & 2) != 0;
        if (!std::exchange(wasFirstPage, isFirstPage) && isFirstPage) {
            container.isChained = true;
            if (!continuesVorbis(file, std::exchange(firstPage, offset), offset)) {
                container.links.back().size = offset - container.links.back().offset;
                container.links.push_back({offset, file.size() - offset});
            }
        }
        before = offset;
        offset += static_cast<std::int64_t>(pageHeader + pieces);
        for (const char size : page.substr(std::min(pageHeader, page.size()), pieces)) {
            offset += static_cast<unsigned char>(size);
        }
    }
    container.isCut = offset > file.size();
    return container;
}

/// MP4, M4A, MOV and 3GP. Without its "moov" box, which often comes last, nothing can be decoded.
bool boxesAreCut(const AudioFile& file) {
    bool hasIndex = false;
    for (std::int64_t offset = 0; offset < file.size();) {
        const std::string name = file.read(offset + 4, 4);
        std::int64_t size = numberAt(file, offset, 4, std::endian::big);
        size = size == 1 ? numberAt(file, offset + 8, 8, std::endian::big) : size;
        if (size > file.size() - offset) {
            return !hasIndex || name == "mdat" || name == "moof";
        }
        hasIndex = hasIndex || name == "moov";
        if (size < 8) {
            return false;
        }
        offset += size;
    }
    return !hasIndex;
}

/// Matroska and WebM: a header, then a segment that holds all else.
bool segmentIsCut(const AudioFile& file) {
    const auto elementAt = [&](std::int64_t offset) -> Chunk {
        const auto first = static_cast<std::uint8_t>(numberAt(file, offset + 4, 1, std::endian::big));
        const int width = std::min(std::countl_zero(first) + 1, 8);
        const std::int64_t allOnes = (std::int64_t{1} << (7 * width)) - 1;
        const std::int64_t size = numberAt(file, offset + 4, width, std::endian::big) & allOnes;
        return {offset + 4 + width, size == allOnes ? 0 : size};
    };
    const Chunk header = elementAt(0);
    const std::int64_t offset = header.body + header.size;
    return holdsAt(file, offset, "\x18\x53\x80\x67") && outlastsFile(file, elementAt(offset));
}

bool isCut(const AudioFile& file, std::int64_t start) {
    constexpr auto big = std::endian::big;
    constexpr auto little = std::endian::little;
    const std::string name = file.read(start, 4);
    if (name == "FORM") {
        return endsInChunk(file, start + 12, "SSND", {big});
    }
    if (name == "riff") { // Wave64.
        return endsInChunk(file, start + 40, "data", {little, 16, 8, 8, true});
    }
    if (name == "caff") { // A table of packets may follow the samples.
        return endsInChunk(file, start + 8, "data", {big, 4, 8, 1}) ||
               endsInChunk(file, start + 8, "pakt", {big, 4, 8, 1});
    }
    if (name == ".snd" || name == "dns.") {
        const std::endian order = name == ".snd" ? big : little;
        return outlastsFile(file, {start + numberAt(file, start + 4, 4, order), numberAt(file, start + 8, 4, order)});
    }
    if (name == "RIFF") { // AVI.
        return outlastsFile(file, {start + 8, numberAt(file, start + 4, 4, little)});
    }
    if (name == "\x30\x26\xB2\x75") { // WMA: a header, then the data.
        const std::int64_t data = std::min(numberAt(file, 16, 8, little), file.size());
        return outlastsFile(file, {data, numberAt(file, data + 16, 8, little)});
    }
    return name == "\x1A\x45\xDF\xA3" ? segmentIsCut(file) : holdsAt(file, 4, "ftyp") && boxesAreCut(file);
}

} // namespace

Container examineContainer(const AudioFile& file) {
    const std::int64_t start = pastId3Tags(file);
    if (startsWave(file, start)) {
        return examineWave(file, start);
    }
    if (holdsAt(file, start, "OggS")) {
        return examineOgg(file, start);
    }
    return {.links = {{0, file.size()}}, .isCut = start > file.size() || isCut(file, start)};
}

bool startsAsOggOrMpeg(const AudioFile& file) {
    const std::int64_t start = pastId3Tags(file);
    if (startsWave(file, start)) {
        const std::endian order = orderOfWave(file, start);
        const auto format = findChunk(file, start + 12, "fmt ", {order});
        const std::int64_t codec = format ? numberAt(file, format->body, 2, order) : 0;
        return codec == 0x50 || codec == 0x55;
    }
    return holdsAt(file, start, "OggS") || numberAt(file, start, 2, std::endian::big) >= 0xFFE0;
}

} // namespace headroom
