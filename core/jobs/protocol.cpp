#include "jobs/protocol.h"

#include "jobs/serialization.h"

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

WorkerSocket::~WorkerSocket() {
    ::close(descriptor_);
}

template <typename Message>
void WorkerSocket::send(const Message& message) {
    const std::string bytes = encoded(message);
    const std::scoped_lock turn(sending_);
    std::ignore = stream().send(bytes);
}

template <typename Message>
std::optional<Message> WorkerSocket::receive() {
    auto bytes = stream().receive();
    return bytes ? std::optional(decoded<Message>(std::move(*bytes))) : std::nullopt;
}

template void WorkerSocket::send(const ToWorker&);
template void WorkerSocket::send(const FromWorker&);
template std::optional<ToWorker> WorkerSocket::receive();
template std::optional<FromWorker> WorkerSocket::receive();

void WorkerSocket::hangUp() const {
    ::shutdown(descriptor_, SHUT_RDWR);
}

} // namespace headroom
