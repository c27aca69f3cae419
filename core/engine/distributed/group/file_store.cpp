#include "engine/distributed/group/file_store.h"

#include "base/digest.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace headroom {
namespace {

constexpr std::size_t slotBytes = 4096;

/// It takes no lock, which a frozen process could hold for good.
class SlotFile {
public:
    explicit SlotFile(const std::filesystem::path& file)
        : file_(file), descriptor_(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {}
    ~SlotFile() { ::close(descriptor_); }
    SlotFile(const SlotFile&) = delete;
    SlotFile& operator=(const SlotFile&) = delete;

    [[nodiscard]] std::string read() const {
        std::string bytes(slotBytes, '\0');
        require(descriptor_ >= 0);
        if (::pread(descriptor_, bytes.data(), slotBytes, 0) != std::ssize(bytes)) {
            errno = ::posix_fallocate(descriptor_, 0, slotBytes);
            require(errno == 0);
        }
        return bytes;
    }

    void write(const std::string& bytes) const {
        require(descriptor_ >= 0 && ::pwrite(descriptor_, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
    }

private:
    void require(bool done) const {
        if (!done) {
            throw std::system_error(errno, std::generic_category(), file_);
        }
    }

    std::filesystem::path file_;
    int descriptor_;
};

/// A read may meet a write half done, and then the checksum does not match.
std::string sealOf(std::string_view text) {
    return Digest().with(text).text();
}

} // namespace

void writeSlot(const std::filesystem::path& folder, const std::string& key, std::string text) {
    text.resize(std::min(text.size(), slotBytes / 2));
    text.insert(0, sealOf(text));
    text.resize(slotBytes);
    SlotFile(folder / key).write(text);
}

std::optional<std::string> readSlot(const std::filesystem::path& folder, const std::string& key) {
    const std::string bytes = SlotFile(folder / key).read();
    std::string text = bytes.substr(sealOf("").size());
    text.resize(std::min(text.find('\0'), text.size()));
    return bytes.starts_with(sealOf(text)) ? std::optional(text) : std::nullopt;
}

} // namespace headroom
