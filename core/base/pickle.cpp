#include "base/pickle.h"

#include "base/format.h"
#include "base/text.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace headroom {

/// Python's pickle machine, without the operations that run code.
class Pickle::Machine {
public:
    Machine(Pickle& pickle, const std::string& name, std::size_t start)
        : pickle_(pickle), bytes_(pickle.bytes_), name_(name), place_(std::min(start, bytes_.size())) {}

    Id run() {
        if (!beginsWith(bytes_.substr(place_))) {
            refuse("{}: is not a pickle of protocol 2 to 5. Check that it is the right file.", name_);
        }
        for (char code = 0; (code = take(1)[0]) != '.';) {
            if (!pushScalar(code) && !buildContainer(code) && !moveValues(code)) {
                require(recordCall(code), fmt::format("the operation 0x{:02x} builds no plain value", code & 0xFF));
            }
            if (std::max({pickle_.values_.size(), stack_.size(), marks_.size(), memo_.size()}) > mostValues) {
                refuse("{}: holds more than {} values. Save a smaller one.", name_, mostValues);
            }
        }
        pickle_.end_ = place_;
        return pop();
    }

private:
    static constexpr std::size_t mostValues = 30'000'000;

    bool pushScalar(char code) {
        switch (code) {
        case 'N':
            return push(none);
        case '\x88': // NEWTRUE
        case '\x89': // NEWFALSE
            return pushNew({Type::Integer, 0, code == '\x88' ? 1 : 0});
        case 'K': // BININT1
        case 'M': // BININT2
            return pushNew({Type::Integer, 0, static_cast<std::int64_t>(number(code == 'K' ? 1 : 2))});
        case 'J': // BININT
            return pushSigned(4);
        case '\x8a': // LONG1
        case '\x8b': // LONG4
            return pushSigned(number(code == '\x8a' ? 1 : 4));
        case 'G': // BINFLOAT
            return pushNew({Type::Real, 0, static_cast<std::int64_t>(__builtin_bswap64(number(8)))});
        case '\x8c': // SHORT_BINUNICODE
        case 'U':    // SHORT_BINSTRING
        case 'C':    // SHORT_BINBYTES
            return pushText(number(1));
        case 'X': // BINUNICODE
        case 'T': // BINSTRING
        case 'B': // BINBYTES
            return pushText(number(4));
        case '\x8d': // BINUNICODE8
        case '\x8e': // BINBYTES8
        case '\x96': // BYTEARRAY8
            return pushText(number(8));
        default:
            return false;
        }
    }

    bool buildContainer(char code) {
        switch (code) {
        case ']':    // EMPTY_LIST
        case ')':    // EMPTY_TUPLE
        case '\x8f': // EMPTY_SET
            return gather(Type::List, stack_.size());
        case '}': // EMPTY_DICT
            return gather(Type::Dict, stack_.size());
        case '\x85': // TUPLE1
        case '\x86': // TUPLE2
        case '\x87': // TUPLE3
            return gather(Type::List, below(static_cast<std::size_t>(code - '\x84')));
        case 't':    // TUPLE
        case '\x91': // FROZENSET
            return gather(Type::List, popMark());
        case 'a': // APPEND
            return extend(Type::List, below(1));
        case 'e':    // APPENDS
        case '\x90': // ADDITEMS
            return extend(Type::List, popMark());
        case 's': // SETITEM
            return extend(Type::Dict, below(2));
        case 'u': // SETITEMS
            return extend(Type::Dict, popMark());
        default:
            return false;
        }
    }

    bool moveValues(char code) {
        switch (code) {
        case '\x80': // PROTO
        case '\x95': // FRAME, which only helps a reader to buffer
            take(code == '\x80' ? 1 : 8);
            return true;
        case '(': // MARK
            marks_.push_back(stack_.size());
            return true;
        case '0': // POP
            pop();
            return true;
        case '1': // POP_MARK
            stack_.resize(popMark());
            return true;
        case '\x94': // MEMOIZE
            return remember(memo_.size());
        case 'q': // BINPUT
        case 'r': // LONG_BINPUT
            return remember(number(code == 'q' ? 1 : 4));
        case 'h':   // BINGET
        case 'j': { // LONG_BINGET
            const std::uint64_t place = number(code == 'h' ? 1 : 4);
            require(place < memo_.size(), "it refers to a value that it has not stored");
            return push(memo_[place]);
        }
        default:
            return false;
        }
    }

    bool recordCall(char code) {
        switch (code) {
        case 'c':   // GLOBAL
        case 'i': { // INST
            const std::string_view module = takeLine();
            return pushName(module, takeLine()) && code == 'c';
        }
        case '\x93': { // STACK_GLOBAL
            const std::string_view member = pickle_.text(pop());
            return pushName(pickle_.text(pop()), member);
        }
        case 'R':    // REDUCE
        case '\x81': // NEWOBJ
            if (pickle_.text(stack_[below(2)]) == "collections.OrderedDict") {
                stack_.resize(below(2));
                return gather(Type::Dict, stack_.size());
            }
            return pickle_.typeOf(stack_[below(2)]) == Type::Name && gather(Type::Call, below(2));
        case 'b': // BUILD, which would set an object's attributes
            pop();
            return !pickle_.names_.empty();
        case 'Q': // BINPERSID
            stack_.insert(stack_.begin() + static_cast<std::ptrdiff_t>(below(1)), none);
            return !pickle_.names_.empty() && gather(Type::Call, below(2));
        default:
            return false;
        }
    }

    bool pushName(std::string_view module, std::string_view member) {
        const std::vector<std::string>& names = pickle_.names_;
        const std::string wanted = fmt::format("{}.{}", module.substr(0, 100), member.substr(0, 100));
        const auto found = std::ranges::find(names, wanted);
        if (found == names.end()) {
            refuse("{}: asks for {} before byte {}. Headroom runs nothing from a file, so it was not opened. Save only "
                   "{}.",
                   name_, printable(wanted), place_,
                   names.empty() ? "numbers, texts, lists and dicts"
                                 : "the weights, with torch.save(model.state_dict(), file)");
        }
        return pushNew({Type::Name, 0, found - names.begin()});
    }

    std::string_view takeLine() {
        const std::string_view line = take(std::min(bytes_.find('\n', place_), bytes_.size()) - place_);
        take(1);
        return line;
    }

    void require(bool holds, std::string_view fault) const {
        if (!holds) {
            refuse("{}: cannot be read at byte {}: {}. Save or copy it again.", name_, place_, fault);
        }
    }

    std::string_view take(std::uint64_t count) {
        require(count <= bytes_.size() - place_, "it is cut short");
        place_ += count;
        return bytes_.substr(place_ - count, count);
    }

    std::uint64_t number(std::uint64_t size) {
        std::uint64_t value = 0;
        for (unsigned shift = 0; const char byte : take(size)) {
            value |= std::uint64_t{static_cast<unsigned char>(byte)} << std::exchange(shift, shift + 8);
        }
        return value;
    }

    bool pushSigned(std::uint64_t size) {
        if (size > 8) {
            take(size);
            return push(none);
        }
        const std::uint64_t spare = (64 - 8 * size) % 64;
        return pushNew({Type::Integer, 0, static_cast<std::int64_t>(number(size) << spare) >> spare});
    }

    bool pushText(std::uint64_t size) {
        const auto offset = static_cast<std::int64_t>(place_);
        require(take(size).size() <= UINT32_MAX, "a text is over 4 GiB");
        return pushNew({Type::Text, static_cast<std::uint32_t>(size), offset});
    }

    bool push(Id value) {
        stack_.push_back(value);
        return true;
    }

    bool pushNew(Value value) {
        pickle_.values_.push_back(value);
        return push(static_cast<Id>(pickle_.values_.size() - 1));
    }

    /// The place on the stack of the last `count` values.
    [[nodiscard]] std::size_t below(std::size_t count) const {
        require(stack_.size() >= count + (marks_.empty() ? 0 : marks_.back()), "an operation lacks its values");
        return stack_.size() - count;
    }

    Id pop() {
        const Id top = stack_[below(1)];
        stack_.pop_back();
        return top;
    }

    std::size_t popMark() {
        require(!marks_.empty(), "a group ends that never began");
        const std::size_t mark = marks_.back();
        marks_.pop_back();
        return mark;
    }

    bool gather(Type type, std::size_t first) {
        pickle_.containers_.emplace_back(stack_.begin() + static_cast<std::ptrdiff_t>(first), stack_.end());
        stack_.resize(first);
        return pushNew({type, 0, std::ssize(pickle_.containers_) - 1});
    }

    bool extend(Type type, std::size_t first) {
        const Value target = pickle_.values_[stack_[below(stack_.size() - first + 1)]];
        require(target.type == type && (type != Type::Dict || (stack_.size() - first) % 2 == 0),
                "values are added to what cannot hold them");
        std::vector<Id>& items = pickle_.containers_[static_cast<std::size_t>(target.content)];
        items.insert(items.end(), stack_.begin() + static_cast<std::ptrdiff_t>(first), stack_.end());
        stack_.resize(first);
        return true;
    }

    /// Python numbers its memo in order, from 0 or from 1.
    bool remember(std::uint64_t place) {
        require(place <= memo_.size() + 1, "it stores a value out of order");
        memo_.resize(std::max<std::size_t>(memo_.size(), place + 1));
        memo_[place] = stack_[below(1)];
        return true;
    }

    Pickle& pickle_;
    std::string_view bytes_;
    const std::string& name_;
    std::size_t place_;
    std::vector<Id> stack_;
    std::vector<std::size_t> marks_;
    std::vector<Id> memo_;
};

Pickle::Pickle(std::string bytes, const std::string& name, std::span<const std::string_view> expected,
               std::size_t start)
    : bytes_(std::move(bytes)), names_(expected.begin(), expected.end()) {
    root_ = Machine(*this, name, start).run();
}

bool Pickle::beginsWith(std::string_view head) {
    return head.size() >= 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
}

std::optional<std::int64_t> Pickle::integer(Id value) const {
    return typeOf(value) == Type::Integer ? std::optional(values_[value].content) : std::nullopt;
}

std::optional<double> Pickle::real(Id value) const {
    return typeOf(value) == Type::Real ? std::optional(std::bit_cast<double>(values_[value].content)) : std::nullopt;
}

std::string_view Pickle::text(Id value) const {
    const auto& [type, length, offset] = values_[value];
    if (type == Type::Name) {
        return names_[static_cast<std::size_t>(offset)];
    }
    return type == Type::Text ? std::string_view(bytes_.data() + offset, length) : std::string_view();
}

std::span<const Pickle::Id> Pickle::items(Id value) const {
    return typeOf(value) == Type::List || typeOf(value) == Type::Call
               ? containers_[static_cast<std::size_t>(values_[value].content)]
               : std::span<const Id>();
}

std::span<const Pickle::Id> Pickle::entries(Id dict) const {
    return typeOf(dict) == Type::Dict ? containers_[static_cast<std::size_t>(values_[dict].content)]
                                      : std::span<const Id>();
}

Pickle::Id Pickle::field(Id dict, std::string_view key) const {
    constexpr std::size_t mostKeys = 64;
    const auto pairs = entries(dict);
    for (std::size_t i = 0; i < std::min(pairs.size(), 2 * mostKeys); i += 2) {
        if (text(pairs[i]) == key) {
            return pairs[i + 1];
        }
    }
    return none;
}

} // namespace headroom
