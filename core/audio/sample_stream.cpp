#include "audio/sample_stream.h"

#include "audio/container.h"
#include "audio/sound_file.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/process.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

namespace headroom {
namespace {

class SoundFileStream final : public SampleStream {
public:
    /// Given the name, libsndfile would pass any unknown bytes in an .mp3 to its MP3 decoder.
    SoundFileStream(const AudioFile& file, bool isCut)
        : file_(file), sound_(file, file.isWhole() && extensionOf(file.path()) != ".mp3") {
        const SF_INFO& header = sound_.header();
        facts_ = {.info = {header.samplerate, header.channels, header.frames},
                  .statedFrames = header.frames,
                  .isCut = isCut || framesInSphereHeader() > header.frames};
    }

    /// Whether libsndfile knows the format and the length, and the samples are not FFmpeg's to decode.
    [[nodiscard]] bool serves() const {
        constexpr std::array<int, 6> compressed{SF_FORMAT_IMA_ADPCM, SF_FORMAT_MS_ADPCM, SF_FORMAT_ALAC_16,
                                                SF_FORMAT_ALAC_20,   SF_FORMAT_ALAC_24,  SF_FORMAT_ALAC_32};
        const int format = sound_.header().format;
        return sound_.handle() != nullptr && facts_.info.frames != SF_COUNT_MAX &&
               std::ranges::count(compressed, format & SF_FORMAT_SUBMASK) == 0 &&
               format != (SF_FORMAT_WAV | SF_FORMAT_GSM610);
    }

    [[nodiscard]] const Facts& facts() const override { return facts_; }

    std::span<const float> read(std::int64_t first, std::int64_t count) override {
        if (first != next_ && sf_seek(sound_.handle(), first, SEEK_SET) < 0) {
            file_.fail(Problem::Truncated, fmt::format("sample {} cannot be reached. Copy the file again.", first));
        }
        block_.resize(static_cast<std::size_t>(count * facts_.info.channels));
        const std::int64_t frames = sf_readf_float(sound_.handle(), block_.data(), count);
        if (frames <= 0) {
            file_.fail(Problem::Truncated, fmt::format("only {} of its {} samples decode. Copy the file again.", first,
                                                       facts_.info.frames));
        }
        next_ = first + frames;
        return std::span(block_).first(static_cast<std::size_t>(frames * facts_.info.channels));
    }

private:
    [[nodiscard]] std::int64_t framesInSphereHeader() const {
        constexpr std::string_view field = "sample_count -i ";
        const bool isSphere = (sound_.header().format & SF_FORMAT_TYPEMASK) == SF_FORMAT_NIST;
        const std::string header = isSphere ? file_.read(0, 1024) : "";
        const std::size_t at = header.find(field);
        return at == std::string::npos ? 0 : std::strtoll(header.c_str() + at + field.size(), nullptr, 10);
    }

    const AudioFile& file_;
    SoundFile sound_;
    Facts facts_;
    std::int64_t next_ = 0;
    std::vector<float> block_;
};

/// FFmpeg brings over a hundred libraries along, so it is loaded only for a file that needs it.
struct FfmpegModule {
    FfmpegModule() {
        void* module = ::dlopen((ownLibraryFolder() / "libheadroom-ffmpeg.so").c_str(), RTLD_LAZY);
        open =
            module != nullptr ? reinterpret_cast<decltype(open)>(::dlsym(module, "headroomOpenWithFfmpeg")) : nullptr;
        whyAbsent = open != nullptr ? "" : ::dlerror();
    }

    decltype(&headroomOpenWithFfmpeg) open = nullptr;
    std::string whyAbsent;
};

} // namespace

std::unique_ptr<SampleStream> openStream(const AudioFile& file, Length length, const Monitor& monitor) {
    // libsndfile would try these too, and its MP3 decoder writes to the terminal.
    if (!startsAsOggOrMpeg(file)) {
        if (const Container container = examineContainer(file); container.isPlain()) {
            if (auto stream = std::make_unique<SoundFileStream>(file, container.isCut); stream->serves()) {
                return stream;
            }
        }
    }
    static const FfmpegModule ffmpeg;
    if (ffmpeg.open == nullptr) {
        file.fail(Problem::Unreadable,
                  fmt::format("only FFmpeg's libraries could read it, and they cannot be loaded ({}). Install "
                              "Headroom with them, or convert the file to WAV or FLAC.",
                              ffmpeg.whyAbsent));
    }
    return std::unique_ptr<SampleStream>(ffmpeg.open(file, length, monitor));
}

} // namespace headroom
