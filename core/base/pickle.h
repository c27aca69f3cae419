#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// A Python pickle of protocol 2 to 5 that holds only numbers, texts and containers. Nothing is imported or called:
/// a pickle that asks for that is refused, with the name that it asks for, unless the reader expects that name. Then
/// the call is only recorded. Containers may be shared and may hold
/// themselves, so a reader must bound its own walk.
class Pickle {
public:
    using Id = std::uint32_t;
    enum class Type : std::uint8_t { None, Integer, Real, Text, List, Dict, Name, Call };

    /// `name` stands for the bytes in messages. `expected` are such as "torch.FloatStorage".
    Pickle(std::string bytes, const std::string& name, std::span<const std::string_view> expected = {},
           std::size_t start = 0);

    /// Whether a file that starts so is a pickle.
    static bool beginsWith(std::string_view head);

    [[nodiscard]] Id root() const { return root_; }
    [[nodiscard]] std::size_t size() const { return bytes_.size(); }
    /// Every id is below this.
    [[nodiscard]] std::size_t values() const { return values_.size(); }
    /// Where the bytes after the pickle begin.
    [[nodiscard]] std::size_t end() const { return end_; }
    [[nodiscard]] Type typeOf(Id value) const { return values_[value].type; }
    // Each of these gives nothing for a value of another type.
    /// True and False are 1 and 0. An integer over 64 bits is None.
    [[nodiscard]] std::optional<std::int64_t> integer(Id value) const;
    [[nodiscard]] std::optional<double> real(Id value) const;
    /// Of a str, of bytes, or of a name.
    [[nodiscard]] std::string_view text(Id value) const;
    /// Of a list, a tuple or a set. A call has its name and its arguments, and a persistent id is a call of None.
    [[nodiscard]] std::span<const Id> items(Id value) const;
    /// A dict's value under a text, or None. It is for records, and looks at the first 64 keys.
    [[nodiscard]] Id field(Id dict, std::string_view key) const;

    /// A dict's keys and values, in turn.
    [[nodiscard]] std::span<const Id> entries(Id dict) const;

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
    std::size_t end_ = 0;
    std::vector<std::string> names_;
};

} // namespace headroom
