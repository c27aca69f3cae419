#include "jobs/protocol.h"

#include <boost/pfr/core.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <poll.h>
#include <sstream>
#include <sys/socket.h>
#include <unistd.h>

namespace cereal {

/// A plain struct is serialised field by field, so a new field needs no line here.
template <typename Archive, typename Value>
requires(std::is_aggregate_v<Value>&& std::is_class_v<Value> &&
         !requires { std::tuple_size<Value>::value; }) void serialize(Archive& archive, Value& value) {
    boost::pfr::for_each_field(value, [&](auto& field) { archive(field); });
}

template <typename Archive>
void serialize(Archive& archive, headroom::AudioSource& source) {
    archive(source.file, source.segment, source.checksums, source.mayBeCut);
}

template <typename Archive>
void serialize(Archive& archive, std::filesystem::path& path) {
    std::string text = path.native();
    archive(text);
    if constexpr (Archive::is_loading::value) {
        path = text;
    }
}

template <typename Archive>
void serialize(Archive& archive, headroom::Json& json) {
    using headroom::Json;
    std::vector<std::uint8_t> bytes = Json::to_cbor(json);
    archive(bytes);
    if constexpr (Archive::is_loading::value) {
        json = Json::from_cbor(bytes);
    }
}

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
    std::ostringstream stream;
    cereal::BinaryOutputArchive archive(stream);
    archive(message);
    const std::string_view bytes = stream.view();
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
    std::istringstream stream(std::move(bytes));
    cereal::BinaryInputArchive archive(stream);
    std::optional<Message> message(std::in_place);
    archive(*message);
    return message;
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
