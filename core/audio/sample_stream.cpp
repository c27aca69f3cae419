#include "audio/sample_stream.h"

#include "audio/container.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/process.h"

#include <dlfcn.h>
#include <sndfile.h>

#include <algorithm>
#include <array>

namespace headroom {
namespace {

class SoundFileStream final : public SampleStream {
public:
    /// libsndfile knows a few formats only `byName`, which needs a whole file.
    SoundFileStream(const AudioFile& file, bool byName, bool isCut) : file_(file) {
        sound_.reset(byName ? sf_open(file.path().c_str(), SFM_READ, &header_) : openBytes());
        const int codec = header_.format & SF_FORMAT_SUBMASK;
        facts_ = {.info = {header_.samplerate, header_.channels, header_.frames},
                  .statedFrames = header_.frames,
                  .isCut = isCut || framesInSphereHeader() > header_.frames,
                  .lossy = codec >= SF_FORMAT_MPEG_LAYER_I && codec <= SF_FORMAT_MPEG_LAYER_III};
    }

    /// Whether libsndfile knows the format and the length.
    [[nodiscard]] bool isOpen() const { return sound_ && header_.frames != SF_COUNT_MAX; }

    /// Whether the samples are FFmpeg's to decode all the same.
    [[nodiscard]] bool isCompressed() const {
        constexpr std::array<int, 6> compressed{SF_FORMAT_IMA_ADPCM, SF_FORMAT_MS_ADPCM, SF_FORMAT_ALAC_16,
                                                SF_FORMAT_ALAC_20,   SF_FORMAT_ALAC_24,  SF_FORMAT_ALAC_32};
        return std::ranges::count(compressed, header_.format & SF_FORMAT_SUBMASK) > 0 ||
               header_.format == (SF_FORMAT_WAV | SF_FORMAT_GSM610);
    }

    [[nodiscard]] const Facts& facts() const override { return facts_; }

    std::span<const float> read(std::int64_t first, std::int64_t count) override {
        if (first != next_ && sf_seek(sound_.get(), first, SEEK_SET) < 0) {
            file_.fail(Problem::Truncated, fmt::format("sample {} cannot be reached. Copy the file again.", first));
        }
        block_.resize(static_cast<std::size_t>(count * facts_.info.channels));
        const std::int64_t frames = sf_readf_float(sound_.get(), block_.data(), count);
        if (frames <= 0) {
            file_.fail(Problem::Truncated, fmt::format("only {} of its {} samples decode. Copy the file again.", first,
                                                       facts_.info.frames));
        }
        next_ = first + frames;
        return std::span(block_).first(static_cast<std::size_t>(frames * facts_.info.channels));
    }

private:
    SNDFILE* openBytes() {
        static SF_VIRTUAL_IO range{
            .get_filelen = [](void* own) -> sf_count_t { return static_cast<SoundFileStream*>(own)->file_.size(); },
            .seek = [](sf_count_t by, int from, void* own) -> sf_count_t {
                SoundFileStream& sound = *static_cast<SoundFileStream*>(own);
                const std::int64_t base = from == SEEK_SET ? 0 : (from == SEEK_CUR ? sound.at_ : sound.file_.size());
                return sound.at_ = base + std::clamp<std::int64_t>(by, -base, sound.file_.size() - base);
            },
            .read = [](void* into, sf_count_t count, void* own) -> sf_count_t {
                SoundFileStream& sound = *static_cast<SoundFileStream*>(own);
                const std::int64_t got = sound.file_.read(sound.at_, into, count);
                sound.at_ += got;
                return got;
            },
            .tell = [](void* own) -> sf_count_t { return static_cast<SoundFileStream*>(own)->at_; }};
        return sf_open_virtual(&range, SFM_READ, &header_, this);
    }

    [[nodiscard]] std::int64_t framesInSphereHeader() const {
        constexpr std::string_view field = "sample_count -i ";
        const bool isSphere = (header_.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_NIST;
        const std::string header = isSphere ? file_.read(0, 1024) : "";
        const std::size_t at = header.find(field);
        return at == std::string::npos ? 0 : std::strtoll(header.c_str() + at + field.size(), nullptr, 10);
    }

    const AudioFile& file_;
    std::int64_t at_ = 0; ///< In bytes.
    SF_INFO header_{};
    std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> sound_{nullptr, sf_close};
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
            // Given the name, libsndfile would pass any unknown bytes in an .mp3 to its MP3 decoder.
            const bool byName = file.isWhole() && extensionOf(file.path()) != ".mp3";
            auto stream = std::make_unique<SoundFileStream>(file, byName, container.isCut);
            if (stream->isOpen() && !stream->isCompressed()) {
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

std::unique_ptr<SampleStream> openWithLibsndfile(const AudioFile& file) {
    auto stream = std::make_unique<SoundFileStream>(file, file.isWhole(), false);
    return stream->isOpen() ? std::move(stream) : nullptr;
}

} // namespace headroom
