#include "jobs/protocol.h"

#include "jobs/serialization.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace cereal {

template <typename Archive>
void serialize(Archive& archive, headroom::Timeline& timeline) {
    std::vector<headroom::TraceChunk> chunks;
    std::ranges::transform(timeline.chunks(), std::back_inserter(chunks), [](const auto& chunk) { return *chunk; });
    archive(chunks);
    if constexpr (Archive::is_loading::value) {
        std::ranges::for_each(chunks, [&](const headroom::TraceChunk& chunk) { timeline.add(chunk); });
    }
}

} // namespace cereal

namespace headroom {
namespace {

/// False if the other end goes first.
template <typename Byte, typename Transfer>
bool transferAll(Byte* bytes, std::size_t size, const Transfer& some) {
    for (std::size_t done = 0; done < size;) {
        const ssize_t count = some(bytes + done, size - done);
        if (count == 0 || (count < 0 && errno != EINTR)) {
            return false;
        }
        done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    }
    return true;
}

} // namespace

WorkerSocket::~WorkerSocket() {
    ::close(descriptor_);
}

template <typename Message>
void WorkerSocket::send(const Message& message) {
    const std::string bytes = encoded(message);
    const std::size_t size = bytes.size();
    const auto sendSome = [this](const char* part, std::size_t count) {
        return ::send(descriptor_, part, count, MSG_NOSIGNAL);
    };
    const std::scoped_lock turn(sending_);
    if (transferAll(reinterpret_cast<const char*>(&size), sizeof size, sendSome)) {
        transferAll(bytes.data(), size, sendSome);
    }
}

template <typename Message>
std::optional<Message> WorkerSocket::receive() {
    const auto receiveSome = [this](char* part, std::size_t count) { return ::recv(descriptor_, part, count, 0); };
    std::size_t size = 0;
    if (!transferAll(reinterpret_cast<char*>(&size), sizeof size, receiveSome)) {
        return std::nullopt;
    }
    std::string bytes(size, '\0');
    if (!transferAll(bytes.data(), size, receiveSome)) {
        return std::nullopt;
    }
    return decoded<Message>(std::move(bytes));
}

template void WorkerSocket::send(const ToWorker&);
template void WorkerSocket::send(const FromWorker&);
template std::optional<ToWorker> WorkerSocket::receive();
template std::optional<FromWorker> WorkerSocket::receive();

bool WorkerSocket::isReady(std::chrono::milliseconds within) const {
    pollfd input{descriptor_, POLLIN, 0};
    return ::poll(&input, 1, static_cast<int>(within.count())) > 0;
}

void WorkerSocket::hangUp() const {
    ::shutdown(descriptor_, SHUT_RDWR);
}

} // namespace headroom
