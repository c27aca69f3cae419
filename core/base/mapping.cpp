#include "base/mapping.h"

#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

namespace headroom {

std::unique_ptr<Mapping> Mapping::make(int descriptor, std::int64_t offset, std::int64_t bytes, int access, int flags) {
    const std::int64_t lead = offset % ::getpagesize();
    const std::int64_t whole = std::max<std::int64_t>(lead + bytes, 1);
    void* start = ::mmap(nullptr, static_cast<std::size_t>(whole), access, flags, descriptor, offset - lead);
    const int code = errno;
    if (descriptor >= 0) {
        ::close(descriptor);
    }
    errno = code;
    return std::unique_ptr<Mapping>(start == MAP_FAILED ? nullptr : new Mapping(start, lead, whole, descriptor >= 0));
}

std::unique_ptr<Mapping> Mapping::ofRam(std::int64_t bytes) {
    return make(-1, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE);
}

std::unique_ptr<Mapping> Mapping::ofNewFile(const fs::path& folder, std::int64_t bytes) {
    std::error_code ignored; // Making the file says why.
    fs::create_directories(folder, ignored);
    std::string name = folder / "state-XXXXXX";
    const int descriptor = ::mkostemp(name.data(), O_CLOEXEC);
    if (descriptor < 0) {
        failWriting(folder);
    }
    ::unlink(name.c_str());
    int code = EINTR;
    while (code == EINTR) {
        code = ::posix_fallocate(descriptor, 0, std::max<std::int64_t>(bytes, 1));
    }
    if (code != 0) {
        ::close(descriptor);
        failWriting(folder, code);
    }
    auto mapping = make(descriptor, 0, bytes, PROT_READ | PROT_WRITE, MAP_SHARED);
    if (!mapping) {
        failWriting(folder);
    }
    return mapping;
}

std::unique_ptr<Mapping> Mapping::ofFile(const fs::path& file, std::int64_t offset, std::int64_t bytes) {
    const int descriptor = ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
    return descriptor < 0 ? nullptr : make(descriptor, offset, bytes, PROT_READ, MAP_PRIVATE);
}

Mapping::~Mapping() {
    ::munmap(start_, static_cast<std::size_t>(bytes_));
}

void Mapping::dropPages(const void* first, std::int64_t bytes) const {
    if (const std::int64_t place = static_cast<const char*>(first) - start_; isOfFile_) {
        const std::int64_t lead = place % ::getpagesize();
        ::madvise(start_ + place - lead, static_cast<std::size_t>(lead + bytes), MADV_DONTNEED);
    }
}

} // namespace headroom
