#pragma once

#include "audio/audio_stats.h"

#include <atomic>
#include <optional>

namespace headroom {

/// Changes whenever a file does.
struct FileStamp {
    std::uint64_t value = 0; ///< 0 for a file so new that it could change again within one tick of the clock.
    bool isAbsent = false;
};

FileStamp stampOf(const std::string& path);

/// The audio metadata of one dataset, between openings. It saves itself as it goes out of scope. A cache that is
/// damaged, of another version or not writable only costs time.
class MetadataCache {
public:
    /// `keys` stand for the dataset's distinct clips, in rising order. Each slot may be used by another thread.
    MetadataCache(std::filesystem::path file, const std::vector<std::uint64_t>& keys);
    ~MetadataCache();
    MetadataCache(const MetadataCache&) = delete;
    MetadataCache& operator=(const MetadataCache&) = delete;

    /// Exactly what readAudioStats() would return.
    [[nodiscard]] std::optional<AudioStats> find(std::size_t slot, FileStamp stamp, Depth depth) const;
    void keep(std::size_t slot, FileStamp stamp, const AudioStats& audioStats);

private:
    struct Record {
        std::uint64_t key = 0;
        std::uint64_t stamp = 0;
        AudioStats audioStats;
    };

    void load();
    void save();

    std::filesystem::path file_;
    std::vector<Record> records_;
    std::atomic<bool> changed_ = false;
};

} // namespace headroom
