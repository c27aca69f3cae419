#include "memory/cache/blob_cache.h"

#include "base/files.h"
#include "base/format.h"

#include <unistd.h>

#include <fstream>
#include <map>

namespace headroom {
namespace {

class MemoryBlobs final : public BlobCache {
public:
    explicit MemoryBlobs(std::int64_t limit) : limit_(limit) {}

    std::shared_ptr<const std::string> find(const Digest& key) override {
        const auto found = blobs_.find(key.text());
        return found == blobs_.end() ? nullptr : found->second;
    }

    void store(const Digest& key, std::size_t size, const std::function<void(std::string&)>& fill) override {
        if (bytes_ + static_cast<std::int64_t>(size) <= limit_) {
            auto blob = std::make_shared<std::string>(size, '\0');
            fill(*blob);
            blobs_[key.text()] = std::move(blob);
            bytes_ += static_cast<std::int64_t>(size);
        }
    }

    [[nodiscard]] std::int64_t hostBytes() const override { return bytes_; }

private:
    std::int64_t limit_;
    std::int64_t bytes_ = 0;
    std::map<std::string, std::shared_ptr<const std::string>> blobs_;
};

/// A file for each key: a line with the format's version and a checksum, then the bytes. Files are not synced, as
/// the checksum finds one that a crash has torn. Runs may share a folder; each keeps to its own limit.
class DiskBlobs final : public BlobCache {
public:
    DiskBlobs(const CachePlan& plan, std::function<void(const Notice&)> warn)
        : folder_(plan.folder), limit_(plan.limitBytes), warn_(std::move(warn)) {
        guarded([this] {
            fs::create_directories(folder_);
            for (const CacheFile& file : listCacheFiles(folder_)) {
                stale_.emplace(file.used, file);
                bytes_ += file.bytes;
            }
            makeRoom(0);
        });
    }

    std::shared_ptr<const std::string> find(const Digest& key) override {
        const fs::path file = fileOf(key);
        std::error_code absent;
        const auto size = static_cast<std::int64_t>(fs::file_size(file, absent));
        if (absent || size < cacheHeaderBytes) {
            return nullptr;
        }
        std::string header(cacheHeaderBytes, '\0');
        auto blob = std::make_shared<std::string>(size - cacheHeaderBytes, '\0');
        std::ifstream(file, std::ios::binary)
            .read(header.data(), cacheHeaderBytes)
            .read(blob->data(), std::ssize(*blob));
        if (header != headerOf(key, *blob)) {
            bytes_ -= fs::remove(file, absent) ? size : 0;
            return nullptr;
        }
        fs::last_write_time(file, fs::file_time_type::clock::now(), absent);
        return blob;
    }

    void store(const Digest& key, std::size_t size, const std::function<void(std::string&)>& fill) override {
        const std::int64_t bytes = cacheHeaderBytes + static_cast<std::int64_t>(size);
        if (failed_ || !makeRoom(bytes)) {
            return;
        }
        std::string blob(size, '\0');
        fill(blob);
        // The name aside has the cache's ending too, so one that a kill leaves behind is evicted in time.
        const fs::path aside = fileOf(key.with(std::to_string(::getpid())));
        guarded([&] {
            OutputFile file(aside, OutputFile::Mode::Replace);
            file.write(headerOf(key, blob));
            file.write(blob);
            fs::rename(aside, fileOf(key));
            bytes_ += bytes;
        });
        std::error_code ignored;
        fs::remove(aside, ignored);
    }

    void spareDisk() override { failed_ = true; }
    [[nodiscard]] std::int64_t hostBytes() const override { return 0; }

private:
    static std::string headerOf(const Digest& key, std::string_view blob) {
        return fmt::format("{:<{}}\n", "headroom frozen frames 1 " + key.with(blob).text(), cacheHeaderBytes - 1);
    }

    [[nodiscard]] fs::path fileOf(const Digest& key) const { return folder_ / (key.text() + cacheFileEnding); }

    /// Deletes files of earlier runs that nothing has read since, the oldest first.
    bool makeRoom(std::int64_t bytes) {
        while (bytes_ + bytes > limit_ && bytes <= limit_ && !stale_.empty()) {
            const CacheFile file = stale_.extract(stale_.begin()).mapped();
            std::error_code ignored;
            if (fs::last_write_time(file.path, ignored) == file.used && fs::remove(file.path, ignored)) {
                bytes_ -= file.bytes;
            }
        }
        return bytes_ + bytes <= limit_;
    }

    void guarded(const std::function<void()>& work) {
        try {
            work();
        } catch (const std::runtime_error&) {
            failed_ = true;
            warn_({fmt::format("The frozen cache takes no more clips, which costs time and changes no result. {} "
                               "Set memory.cache_folder to move it.",
                               currentFailure().message),
                   true});
        }
    }

    fs::path folder_;
    std::int64_t limit_;
    std::function<void(const Notice&)> warn_;
    std::int64_t bytes_ = 0;
    bool failed_ = false;
    std::multimap<fs::file_time_type, CacheFile> stale_;
};

} // namespace

std::unique_ptr<BlobCache> openBlobCache(const CachePlan& plan, std::function<void(const Notice&)> warn) {
    if (plan.place == CachePlace::Disk) {
        return std::make_unique<DiskBlobs>(plan, std::move(warn));
    }
    return std::make_unique<MemoryBlobs>(plan.limitBytes);
}

} // namespace headroom
