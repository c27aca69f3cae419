#include "data/import/first_format.h"

#include "audio/audio_reader.h"
#include "audio/file_kinds.h"
#include "base/encoding.h"
#include "base/paths.h"
#include "data/import/importers.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

bool hadAudioExtension(std::string_view path) {
    constexpr std::string_view extensions =
        ".wav.flac.mp3.ogg.opus.oga.aif.aiff.aifc.au.snd.sph.caf.w64.rf64.wave.nist.mp2"
        ".voc.m4a.aac.wma.webm.amr.wv.ape.spx.shn.";
    return hasMediaExtension(path) && extensions.find(extensionOf(path) + ".") != std::string_view::npos;
}

bool hadVideoExtension(std::string_view path) {
    constexpr std::string_view extensions = ".mp4.mkv.mov.avi.flv.3gp.";
    return hasMediaExtension(path) && extensions.find(extensionOf(path) + ".") != std::string_view::npos;
}

/// Returns 0 where a sample of the clip is not finite, or the file ends early and its length was no estimate.
std::int64_t framesThatDecode(SampleStream& stream, const FrameRange& range, int channel) {
    constexpr std::int64_t blockFrames = 8192;
    const int channels = stream.facts().info.channels;
    std::int64_t frames = 0;
    try {
        while (frames < range.frames) {
            const auto block = stream.read(range.first + frames, std::min(blockFrames, range.frames - frames));
            for (std::int64_t i = std::max(channel, 0); i < std::ssize(block); i += channel < 0 ? 1 : channels) {
                if (!std::isfinite(block[static_cast<std::size_t>(i)])) {
                    return 0;
                }
            }
            frames += std::ssize(block) / channels;
        }
    } catch (const AudioError&) {
        return stream.facts().lossy ? frames : 0;
    }
    return frames;
}

} // namespace

bool hadMediaExtension(std::string_view path) {
    return hadAudioExtension(path) || hadVideoExtension(path);
}

bool keepFirstFormatFiles(std::vector<std::string>& paths) {
    std::erase_if(paths, std::not_fn(hadMediaExtension));
    return std::ranges::any_of(paths, hadAudioExtension) && std::erase_if(paths, hadVideoExtension) > 0;
}

std::optional<Part> firstFormatPartOf(const fs::path& list) {
    for (std::string_view rest = stemOf(list.native()); !rest.empty();) {
        if (const auto part = partNamed(rest)) {
            return part;
        }
        rest.remove_prefix(std::min(rest.find_first_of("-_. "), rest.size() - 1) + 1);
    }
    return std::nullopt;
}

std::string readFirstFormatText(const fs::path& file) {
    try {
        return readEncodedText(file, limits::tableBytes, firstFormatEncoding).text;
    } catch (const Error&) {
        InputFile input(file, {});
        if (input.size() > limits::tableBytes || input.read(3) != "\xEF\xBB\xBF") {
            throw;
        }
        return "ï»¿" + decodeText(input.read(input.size()), file, firstFormatEncoding).text; // The mark, misread too.
    }
}

void respellDecimalCommas(Table& table) {
    for (const std::size_t column : std::vector(table.decimalCommaColumns)) {
        addColumns(table, {table.columns[column]},
                   [&](std::size_t row, std::vector<std::string>& cells) { cells[0] = table.numberText(row, column); });
    }
    table.commasAreText = true;
}

std::optional<AudioInfo> infoByLibsndfile(const AudioSource& source, bool decoded) {
    try {
        const AudioFile file(source);
        const auto stream = openWithLibsndfile(file);
        if (!stream) {
            return std::nullopt;
        }
        const AudioInfo whole = stream->facts().info;
        const int channel = source.segment.channel;
        const FrameRange range = chooseFrames(file, source, {whole});
        const AudioInfo info{whole.sampleRate, channel < 0 ? whole.channels : 1,
                             decoded ? framesThatDecode(*stream, range, channel) : range.frames};
        return info.frames > 0 ? std::optional(info) : std::nullopt;
    } catch (const AudioError&) {
        return std::nullopt;
    }
}

} // namespace headroom
