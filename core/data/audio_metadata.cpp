#include "data/audio_metadata.h"

#include "base/digest.h"
#include "base/system.h"
#include "data/metadata_cache.h"

#include <algorithm>
#include <atomic>
#include <future>

namespace headroom {
namespace {

/// Calls `work(index, monitor)` for each index. Only the calling thread reports, and a failure stops every thread.
template <typename Work>
void onEveryCore(std::size_t count, const char* activity, const Monitor& monitor, Work work) {
    std::atomic<std::size_t> next = 0;
    std::atomic<bool> failed = false;
    const Monitor stopOnly{{}, [&] { return failed || (monitor.stopRequested && monitor.stopRequested()); }};
    const auto workSome = [&](bool reports) {
        try {
            for (std::size_t i = next++; i < count && !failed; i = next++) {
                if (reports) {
                    monitor.report({activity, static_cast<std::int64_t>(i), static_cast<std::int64_t>(count)});
                }
                work(i, stopOnly);
            }
        } catch (...) {
            if (!failed.exchange(true)) {
                throw;
            }
        }
    };
    std::vector<std::future<void>> helpers(static_cast<std::size_t>(std::clamp<std::int64_t>(usableCores(), 1, 8) - 1));
    std::ranges::generate(helpers, [&] { return std::async(std::launch::async, workSome, false); });
    workSome(true);
    for (auto& helper : helpers) {
        helper.get();
    }
}

bool haveOneSource(const Clip& one, const Clip& other) {
    return one.path == other.path && one.source().segment == other.source().segment;
}

} // namespace

AudioMetadata::AudioMetadata(std::vector<Clip>& clips, std::filesystem::path cacheFile, RemoteScan remoteScan)
    : remoteScan_(std::move(remoteScan)), cacheFile_(std::move(cacheFile)) {
    std::vector<std::pair<std::uint64_t, std::uint32_t>> byKey;
    byKey.reserve(clips.size());
    for (const Clip& clip : clips) {
        byKey.emplace_back((clip.segment ? Digest().with(clip.name()) : Digest().with(clip.path)).low, byKey.size());
    }
    std::ranges::sort(byKey);
    for (std::size_t i = 0; i < byKey.size(); ++i) {
        Clip& clip = clips[byKey[i].second];
        const Clip* before = i > 0 && byKey[i - 1].first == byKey[i].first ? &clips[byKey[i - 1].second] : nullptr;
        clip.repeat = before != nullptr && haveOneSource(*before, clip) ? before->repeat + 1 : 0;
        if (clip.repeat == 0) {
            keys_.push_back(byKey[i].first);
        }
        clip.sound = static_cast<std::uint32_t>(keys_.size() - 1);
    }
    // Entries are in the order of the clips, which is how every pass over a dataset reads them.
    constexpr std::uint32_t unplaced = -1;
    std::vector<std::uint32_t> places(keys_.size(), unplaced);
    cacheSlots_.reserve(keys_.size());
    for (Clip& clip : clips) {
        if (places[clip.sound] == unplaced) {
            places[clip.sound] = static_cast<std::uint32_t>(cacheSlots_.size());
            cacheSlots_.push_back(clip.sound);
        }
        clip.sound = places[clip.sound];
    }
    entries_.resize(keys_.size());
}

AudioMetadata::Entry AudioMetadata::of(const Clip& clip) const {
    const std::scoped_lock lock(mutex_);
    return entries_[clip.sound];
}

void AudioMetadata::replace(const Clip& clip, Entry entry) {
    const std::scoped_lock lock(mutex_);
    entries_[clip.sound] = std::move(entry);
}

void AudioMetadata::keep(const Clip& clip, Entry entry) {
    const std::scoped_lock lock(mutex_);
    if (entry.audioStats.depth > entries_[clip.sound].audioStats.depth) {
        entries_[clip.sound] = std::move(entry);
    }
}

ClipIds AudioMetadata::unread(const std::vector<Clip>& clips, Depth depth) const {
    const std::scoped_lock lock(mutex_);
    std::vector<bool> taken(entries_.size());
    ClipIds ids;
    for (std::size_t id = 0; id < clips.size(); ++id) {
        const Clip& clip = clips[id];
        // A filter may have left a clip out by the length in its header, which decoding can correct.
        const bool wanted = !clip.path.empty() &&
                            (!isLeftOut(clip.problem) || (clip.problem == Problem::Filtered && clip.audio.frames > 0));
        if (wanted && !taken[clip.sound] && entries_[clip.sound].audioStats.depth < depth) {
            taken[clip.sound] = true;
            ids.push_back(id);
        }
    }
    return ids;
}

Depth AudioMetadata::depthOf(const std::vector<Clip>& clips) const {
    if (!unread(clips, Depth::Header).empty()) {
        return Depth::Unread;
    }
    return unread(clips, Depth::Decoded).empty() ? Depth::Decoded : Depth::Header;
}

std::size_t AudioMetadata::scan(const std::vector<Clip>& clips, Depth depth, const Monitor& monitor) {
    const ClipIds ids = unread(clips, depth);
    if (ids.empty()) {
        return 0;
    }
    if (remoteScan_) {
        std::vector<std::uint32_t> sounds(ids.size());
        std::ranges::transform(ids, sounds.begin(), [&](std::size_t id) { return clips[id].sound; });
        std::vector<Entry> entries = remoteScan_(sounds, depth, monitor);
        for (std::size_t i = 0; i < ids.size(); ++i) {
            keep(clips[ids[i]], std::move(entries.at(i)));
        }
        return ids.size();
    }
    MetadataCache cache(cacheFile_, keys_);
    std::atomic<std::size_t> opened = 0;
    const RowFault missing{Problem::Missing, noSuchFile};
    const auto examine = [&](const Clip& clip, const Monitor& stop) -> Entry {
        const FileStamp stamp = stampOf(clip.path);
        if (stamp.isAbsent) {
            return {{.depth = Depth::Decoded}, missing};
        }
        if (const auto known = cache.find(cacheSlots_[clip.sound], stamp, depth)) {
            return {*known};
        }
        ++opened;
        try {
            const AudioStats audioStats = readAudioStats(clip.source(), depth, stop);
            cache.keep(cacheSlots_[clip.sound], stamp, audioStats);
            return {audioStats};
        } catch (const AudioError& error) {
            return {{.depth = Depth::Decoded}, {error.problem(), error.cause()}};
        }
    };
    onEveryCore(ids.size(), depth == Depth::Header ? "Reading headers" : "Checking audio", monitor,
                [&](std::size_t i, const Monitor& stop) { keep(clips[ids[i]], examine(clips[ids[i]], stop)); });
    return opened;
}

} // namespace headroom
