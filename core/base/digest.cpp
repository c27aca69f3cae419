#include "base/digest.h"

#include "base/format.h"
#include "base/units.h"

#include <xxhash.h>

#include <array>

namespace headroom {

Digest Digest::with(std::string_view bytes) const {
    const XXH128_hash_t own = XXH3_128bits(bytes.data(), bytes.size());
    const std::array<std::uint64_t, 4> both{high, low, own.high64, own.low64};
    const XXH128_hash_t joined = XXH3_128bits(both.data(), sizeof(both));
    return {joined.high64, joined.low64};
}

std::string Digest::text() const {
    return fmt::format("{:016x}{:016x}", high, low);
}

void Checksum::add(std::string_view bytes) {
    constexpr std::size_t piece = mebibyte;
    while (!bytes.empty()) {
        const std::string_view part = bytes.substr(0, piece - rest_.size());
        bytes.remove_prefix(part.size());
        if (part.size() == piece || rest_.append(part).size() == piece) {
            digest_ = digest_.with(rest_.empty() ? part : rest_);
            rest_.clear();
        }
    }
}

} // namespace headroom
