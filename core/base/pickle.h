#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// A Python pickle of protocol 2 to 5 that holds only numbers, texts and containers. Nothing is imported or called:
/// a pickle that asks for that is refused, with the name that it asks for. Containers may be shared and may hold
/// themselves, so a reader must bound its own walk.
class Pickle {
public:
    using Id = std::uint32_t;
    enum class Type : std::uint8_t { None, Integer, Real, Text, List, Dict };

    /// `name` stands for the bytes in messages.
    Pickle(std::string bytes, const std::string& name);

    /// Whether a file that starts so is a pickle.
    static bool beginsWith(std::string_view head);

    [[nodiscard]] Id root() const { return root_; }
    [[nodiscard]] std::size_t size() const { return bytes_.size(); }
    [[nodiscard]] Type typeOf(Id value) const { return values_[value].type; }
    // Each of these gives nothing for a value of another type.
    /// True and False are 1 and 0. An integer over 64 bits is None.
    [[nodiscard]] std::optional<std::int64_t> integer(Id value) const;
    /// Of a str or of bytes.
    [[nodiscard]] std::string_view text(Id value) const;
    /// Of a list, a tuple or a set.
    [[nodiscard]] std::span<const Id> items(Id value) const;
    /// A dict's value under a text, or None. It is for records, and looks at the first 64 keys.
    [[nodiscard]] Id field(Id dict, std::string_view key) const;

private:
    class Machine;

    struct Value {
        Type type = Type::None;
        std::uint32_t length = 0;
        std::int64_t content = 0; ///< A number's bits, a text's offset, or a container's place.
    };

    static constexpr Id none = 0;

    std::string bytes_;
    std::vector<Value> values_{Value()};
    std::vector<std::vector<Id>> containers_; ///< A dict's keys and values alternate.
    Id root_ = none;
};

} // namespace headroom
