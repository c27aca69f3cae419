#pragma once

#include "audio/audio_stats.h"
#include "data/clips/clip.h"

#include <mutex>

namespace headroom {

/// What has been read of a dataset's audio. A scan fills it while other threads look.
class AudioMetadata {
public:
    struct Entry {
        AudioStats audioStats;
        RowFault fault;
    };

    /// Gives the entries of those Clip::sound, from the machine that has the audio and the same list of clips.
    using RemoteScan = std::function<std::vector<Entry>(const std::vector<std::uint32_t>&, Depth, const Monitor&)>;

    /// Gives each clip its place here. With no `cacheFile`, nothing is kept between openings.
    AudioMetadata(std::vector<Clip>& clips, std::filesystem::path cacheFile, RemoteScan remoteScan = {});

    [[nodiscard]] Entry of(const Clip& clip) const;
    void replace(const Clip& clip, Entry entry);

    /// Reads, on every core, the clips that are wanted and not yet known this deep. What it has read by the time it is
    /// stopped is kept. Returns the number of clips that it had to open.
    std::size_t scan(const std::vector<Clip>& clips, Depth depth, const Monitor& monitor);
    /// The least depth among the clips that are wanted.
    [[nodiscard]] Depth depthOf(const std::vector<Clip>& clips) const;

private:
    [[nodiscard]] ClipIds unread(const std::vector<Clip>& clips, Depth depth) const;
    void keep(const Clip& clip, Entry entry);

    RemoteScan remoteScan_;
    mutable std::mutex mutex_;
    std::vector<Entry> entries_;
    std::vector<std::uint64_t> keys_;
    std::vector<std::uint32_t> cacheSlots_; ///< Of each entry.
    std::filesystem::path cacheFile_;
};

constexpr Depth depthFor(Verification verification) {
    return verification == Verification::Decode ? Depth::Decoded : Depth::Header;
}

} // namespace headroom
