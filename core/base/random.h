#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace headroom {

/// Counter-based randomness. A key is derived from names and numbers (seed, step, clip, site), and each draw is a
/// pure function of the key and a counter. With no state to carry, no split, retry or resume can change a draw.
class RandomKey {
public:
    explicit constexpr RandomKey(std::uint64_t seed) : bits_(mix(seed)) {}

    [[nodiscard]] constexpr RandomKey with(std::uint64_t number) const { return RandomKey(bits_ ^ mix(~number)); }

    [[nodiscard]] constexpr RandomKey with(std::string_view name) const {
        RandomKey key = with(name.size());
        for (const char letter : name) {
            key = key.with(static_cast<unsigned char>(letter));
        }
        return key;
    }

    [[nodiscard]] constexpr std::uint64_t bits() const { return bits_; }
    /// Uniform in [0, 1).
    [[nodiscard]] constexpr double uniform() const { return static_cast<double>(bits_ >> 11U) * 0x1p-53; }

    template <typename Item>
    void shuffle(std::vector<Item>& items) const {
        for (std::size_t left = items.size(); left > 1; --left) {
            std::swap(items[left - 1], items[with(left).bits() % left]);
        }
    }

private:
    /// The SplitMix64 output function.
    static constexpr std::uint64_t mix(std::uint64_t x) {
        x += 0x9E3779B97F4A7C15ULL;
        x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9ULL;
        x = (x ^ (x >> 27U)) * 0x94D049BB133111EBULL;
        return x ^ (x >> 31U);
    }

    std::uint64_t bits_;
};

} // namespace headroom
