#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

namespace headroom {

/// Lines and frames over two descriptors, which it does not close. False or nothing means that the other end has gone.
class ByteStream {
public:
    /// Called often during a wait, with the seconds since a byte last moved. It may throw.
    using Waiting = std::function<void(double)>;

    ByteStream(int input, int output) : input_(input), output_(output) {}

    [[nodiscard]] bool write(std::string_view bytes, const Waiting& waiting = {}) const;
    [[nodiscard]] std::optional<std::string> readLine(const Waiting& waiting = {}) const;
    /// A frame is its length in eight bytes, and then its bytes.
    [[nodiscard]] bool send(std::string_view frame, const Waiting& waiting = {}) const;
    [[nodiscard]] std::optional<std::string> receive(const Waiting& waiting = {}) const;
    /// Whether a byte or the end is there to read, or comes within that time.
    [[nodiscard]] bool isReady(std::chrono::milliseconds within = {}) const;

private:
    [[nodiscard]] bool readMore(std::string& bytes, std::size_t count, const Waiting& waiting) const;

    int input_;
    int output_;
};

} // namespace headroom
