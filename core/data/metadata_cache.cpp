#include "data/metadata_cache.h"

#include "base/digest.h"
#include "base/files.h"
#include "base/random.h"
#include "base/units.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>

namespace headroom {
namespace {

constexpr std::string_view cacheOpening = "headroom soundings 2\n";
constexpr std::size_t checksumLength = 32;

/// Deletes the oldest caches beyond the limits.
void pruneCaches(const fs::path& folder) {
    constexpr std::size_t mostFiles = 200;
    std::vector<std::pair<fs::file_time_type, fs::path>> files;
    for (const auto& entry : fs::directory_iterator(folder)) {
        files.emplace_back(entry.last_write_time(), entry.path());
    }
    std::ranges::sort(files, std::greater());
    std::int64_t bytes = 0;
    for (std::size_t i = 1; i < files.size(); ++i) {
        bytes += static_cast<std::int64_t>(fs::file_size(files[i].second));
        if (i >= mostFiles || bytes > gibibyte) {
            fs::remove(files[i].second);
        }
    }
}

} // namespace

FileStamp stampOf(const std::string& path) {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) {
        return {.isAbsent = errno == ENOENT};
    }
    using namespace std::chrono;
    const auto changed = seconds(status.st_ctim.tv_sec) + nanoseconds(status.st_ctim.tv_nsec);
    const auto tick = status.st_ctim.tv_nsec == 0 ? milliseconds(2000) : milliseconds(20);
    if (abs(system_clock::now().time_since_epoch() - changed) < tick) {
        return {};
    }
    // The time of the last change cannot be set back, as that of modification is by cp -p and rsync.
    RandomKey stamp(static_cast<std::uint64_t>(changed.count()));
    for (const std::int64_t part : {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec}) {
        stamp = stamp.with(static_cast<std::uint64_t>(part));
    }
    return {stamp.with(status.st_ino).bits() | 1U};
}

MetadataCache::MetadataCache(fs::path file, const std::vector<std::uint64_t>& keys)
    : file_(std::move(file)), records_(file_.empty() ? 0 : keys.size()) {
    for (std::size_t slot = 0; slot < records_.size(); ++slot) {
        records_[slot].key = keys[slot];
    }
    if (std::error_code ignored; fs::is_regular_file(file_, ignored)) {
        try {
            load();
        } catch (const Error&) {
            changed_ = true;
        }
    }
}

MetadataCache::~MetadataCache() {
    try {
        if (changed_) {
            save();
        }
    } catch (const std::exception&) {
        return; // The next opening reads the files again.
    }
}

std::optional<AudioStats> MetadataCache::find(std::size_t slot, FileStamp stamp, Depth depth) const {
    if (records_.empty() || stamp.value == 0 || records_[slot].stamp != stamp.value ||
        records_[slot].audioStats.depth < depth) {
        return std::nullopt;
    }
    return depth == Depth::Header ? records_[slot].audioStats.ofHeader() : records_[slot].audioStats;
}

void MetadataCache::keep(std::size_t slot, FileStamp stamp, const AudioStats& audioStats) {
    if (!records_.empty() && stamp.value != 0) {
        records_[slot] = {records_[slot].key, stamp.value, audioStats};
        changed_ = true;
    }
}

void MetadataCache::load() {
    static_assert(std::is_trivially_copyable_v<Record>);
    InputFile input(file_, {});
    if (input.read(std::ssize(cacheOpening)) != cacheOpening) {
        return;
    }
    const std::string checksum = input.read(checksumLength);
    const std::string bytes = input.read(input.size());
    if (Digest().with(bytes).text() != checksum) {
        return;
    }
    auto slot = records_.begin();
    for (std::size_t at = 0; at + sizeof(Record) <= bytes.size(); at += sizeof(Record)) {
        Record record;
        std::memcpy(&record, bytes.data() + at, sizeof(Record));
        slot = std::find_if(slot, records_.end(), [&](const Record& own) { return own.key >= record.key; });
        if (slot != records_.end() && slot->key == record.key) {
            *slot = record;
        }
    }
}

void MetadataCache::save() {
    std::erase_if(records_, [](const Record& record) { return record.stamp == 0; });
    const std::string_view bytes(reinterpret_cast<const char*>(records_.data()), records_.size() * sizeof(Record));
    fs::create_directories(file_.parent_path());
    AtomicFile output(file_);
    output.write(std::string(cacheOpening) + Digest().with(bytes).text());
    output.write(bytes);
    output.commit();
    pruneCaches(file_.parent_path());
}

} // namespace headroom
