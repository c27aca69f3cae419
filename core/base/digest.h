#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace headroom {

/// A fast 128-bit hash, the same on every machine. It guards against accidents, not against forgery.
struct Digest {
    std::uint64_t high = 0;
    std::uint64_t low = 0;
    bool operator==(const Digest&) const = default;

    /// The digest of all that this one covers, followed by `bytes`.
    [[nodiscard]] Digest with(std::string_view bytes) const;
    /// 32 hexadecimal digits.
    [[nodiscard]] std::string text() const;
};

/// A file's checksum, from its bytes in pieces of any size.
class Checksum {
public:
    void add(std::string_view bytes);
    [[nodiscard]] std::string text() const { return (rest_.empty() ? digest_ : digest_.with(rest_)).text(); }

private:
    Digest digest_; ///< Of each whole MiB in turn.
    std::string rest_;
};

} // namespace headroom
