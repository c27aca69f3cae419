#include "base/digest.h"

#include "base/format.h"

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

} // namespace headroom
