#include "base/byte_stream.h"

#include "base/monitor.h"
#include "base/units.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

namespace headroom {
namespace {

void awaitDescriptor(int descriptor, short event, const ByteStream::Waiting& waiting) {
    constexpr int tickMilliseconds = 20;
    const Stopwatch silence;
    for (pollfd awaited{descriptor, event, 0};;) {
        const bool isReady = ::poll(&awaited, 1, waiting ? tickMilliseconds : -1) > 0;
        if (waiting) {
            waiting(isReady ? 0 : silence.seconds());
        }
        if (isReady) {
            return;
        }
    }
}

bool isEnd(ssize_t count) {
    return count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN);
}

} // namespace

bool ByteStream::write(std::string_view bytes, const Waiting& waiting) const {
    while (!bytes.empty()) {
        awaitDescriptor(output_, POLLOUT, waiting);
        ssize_t count = ::send(output_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count < 0 && errno == ENOTSOCK) {
            count = ::write(output_, bytes.data(), bytes.size());
        }
        if (isEnd(count)) {
            return false;
        }
        bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    }
    return true;
}

bool ByteStream::readMore(std::string& bytes, std::size_t count, const Waiting& waiting) const {
    // It grows as the bytes come, since a length that a broken link has garbled may be anything.
    for (const std::size_t wanted = bytes.size() + count; bytes.size() < wanted;) {
        awaitDescriptor(input_, POLLIN, waiting);
        const std::size_t held = bytes.size();
        bytes.resize(held + std::min<std::size_t>(wanted - held, 256 * kibibyte));
        const ssize_t more = ::read(input_, bytes.data() + held, bytes.size() - held);
        if (isEnd(more)) {
            return false;
        }
        bytes.resize(held + static_cast<std::size_t>(std::max<ssize_t>(more, 0)));
    }
    return true;
}

std::optional<std::string> ByteStream::readLine(const Waiting& waiting) const {
    constexpr std::size_t longest = 64 * kibibyte;
    std::string line;
    while (!line.ends_with('\n') && line.size() < longest) {
        if (!readMore(line, 1, waiting)) {
            return std::nullopt;
        }
    }
    line.pop_back();
    return line;
}

bool ByteStream::send(std::string_view frame, const Waiting& waiting) const {
    const std::uint64_t size = frame.size();
    std::string bytes(sizeof size, '\0');
    std::memcpy(bytes.data(), &size, sizeof size);
    return write(bytes.append(frame), waiting);
}

std::optional<std::string> ByteStream::receive(const Waiting& waiting) const {
    constexpr std::uint64_t longest = 16 * gibibyte;
    std::uint64_t size = 0;
    std::string bytes;
    if (!readMore(bytes, sizeof size, waiting)) {
        return std::nullopt;
    }
    std::memcpy(&size, bytes.data(), sizeof size);
    bytes.clear();
    return size <= longest && readMore(bytes, size, waiting) ? std::optional(std::move(bytes)) : std::nullopt;
}

bool ByteStream::isReady(std::chrono::milliseconds within) const {
    pollfd awaited{input_, POLLIN, 0};
    return ::poll(&awaited, 1, static_cast<int>(within.count())) > 0;
}

} // namespace headroom
