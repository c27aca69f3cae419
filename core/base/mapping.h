#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

namespace headroom {

/// Memory straight from the system, which gets it back at once.
class Mapping {
public:
    /// Zeros. Null if the system refuses them.
    static std::unique_ptr<Mapping> ofRam(std::int64_t bytes);
    /// Zeros in a file without a name, which goes with the process however that ends. Its space is reserved here, so a
    /// full disk throws ErrorKind::DiskFull now and cannot strike later.
    static std::unique_ptr<Mapping> ofNewFile(const std::filesystem::path& folder, std::int64_t bytes);
    /// For reading only. Null if the file cannot be mapped.
    static std::unique_ptr<Mapping> ofFile(const std::filesystem::path& file, std::int64_t offset, std::int64_t bytes);

    ~Mapping();
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;

    [[nodiscard]] char* data() const { return start_ + lead_; }
    [[nodiscard]] bool isOfFile() const { return isOfFile_; }
    /// Takes these bytes of a file out of the process's resident memory. They keep their values.
    void dropPages(const void* first, std::int64_t bytes) const;

private:
    Mapping(void* start, std::int64_t lead, std::int64_t bytes, bool isOfFile)
        : start_(static_cast<char*>(start)), lead_(lead), bytes_(bytes), isOfFile_(isOfFile) {}
    static std::unique_ptr<Mapping> make(int descriptor, std::int64_t offset, std::int64_t bytes, int access,
                                         int flags);

    char* start_;
    std::int64_t lead_; ///< From the start of a page to the data.
    std::int64_t bytes_;
    bool isOfFile_;
};

} // namespace headroom
