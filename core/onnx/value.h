#pragma once

#include "onnx/proto.h"

namespace headroom {

class OnnxGraph;
struct OnnxOperand;
using OnnxOperands = std::vector<OnnxOperand>;

/// A tensor of a graph that is being written. Each operation adds its nodes to that graph. Sizes that depend on the
/// audio are int64 scalars in it.
struct OnnxValue {
    OnnxGraph* graph = nullptr; ///< Null for no value, which as an input is one left out.
    std::string name;
    OnnxType type = OnnxType::Float;

    /// Any operator whose first input this is, and whose output has its type. So have the numbers among `others`.
    [[nodiscard]] OnnxValue apply(const std::string& op, const OnnxOperands& others,
                                  const std::vector<OnnxAttribute>& attributes = {}) const;
    [[nodiscard]] OnnxValue apply(const std::string& op) const;
    /// Such as "Less".
    [[nodiscard]] OnnxValue compare(const std::string& op, const OnnxOperand& other) const;
    [[nodiscard]] OnnxValue to(OnnxType other) const;

    [[nodiscard]] OnnxValue size(std::int64_t axis) const;
    /// A size of -1 is worked out, and one of 0 stays as it is.
    [[nodiscard]] OnnxValue reshape(const OnnxOperands& sizes) const;
    [[nodiscard]] OnnxValue permute(const OnnxInts& axes) const;
    [[nodiscard]] OnnxValue unsqueeze(std::int64_t axis) const;
    [[nodiscard]] OnnxValue squeeze(std::int64_t axis) const;
    [[nodiscard]] OnnxValue slice(std::int64_t axis, const OnnxOperand& first, const OnnxOperand& end) const;
    [[nodiscard]] OnnxValue gather(std::int64_t axis, const OnnxOperand& places) const;
    [[nodiscard]] std::pair<OnnxValue, OnnxValue> halves(std::int64_t axis) const;
    /// Along the first axis.
    [[nodiscard]] OnnxValue pad(const OnnxOperand& before, const OnnxOperand& after,
                                const std::string& mode = "constant") const;
    /// [windows, length, ...]: the first axis in runs that start `step` apart.
    [[nodiscard]] OnnxValue unfold(std::int64_t length, std::int64_t step) const;

    /// Such as "ReduceMax". The axes stay, with a size of 1.
    [[nodiscard]] OnnxValue reduce(const std::string& op, const OnnxInts& axes) const;
    /// Over the first axis, whose size less `correction` is the divisor.
    [[nodiscard]] OnnxValue variance(std::int64_t correction) const;
    [[nodiscard]] OnnxValue mean() const { return reduce("ReduceMean", {0}); }
};

/// A value, or a number that becomes a constant of whatever type is needed.
struct OnnxOperand {
    OnnxOperand(OnnxValue own) : value(std::move(own)) {}
    template <typename Number, typename = std::enable_if_t<std::is_arithmetic_v<Number>>>
    OnnxOperand(Number number) : value(static_cast<double>(number)) {}

    std::variant<OnnxValue, double> value;
};

inline OnnxValue operator+(const OnnxValue& left, const OnnxOperand& right) {
    return left.apply("Add", {right});
}
inline OnnxValue operator-(const OnnxValue& left, const OnnxOperand& right) {
    return left.apply("Sub", {right});
}
inline OnnxValue operator*(const OnnxValue& left, const OnnxOperand& right) {
    return left.apply("Mul", {right});
}
/// Of integers, it drops the remainder.
inline OnnxValue operator/(const OnnxValue& left, const OnnxOperand& right) {
    return left.apply("Div", {right});
}

OnnxValue concatenated(const std::vector<OnnxValue>& parts, std::int64_t axis);

} // namespace headroom
