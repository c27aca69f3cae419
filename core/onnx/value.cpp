#include "onnx/graph.h"

namespace headroom {

OnnxValue OnnxValue::apply(const std::string& op, const OnnxOperands& others,
                           const std::vector<OnnxAttribute>& attributes) const {
    std::vector<OnnxValue> inputs{*this};
    for (const OnnxOperand& other : others) {
        inputs.push_back(graph->valueOf(other, type));
    }
    return graph->node(op, type, inputs, attributes).front();
}

OnnxValue OnnxValue::apply(const std::string& op) const {
    return apply(op, {});
}

OnnxValue OnnxValue::compare(const std::string& op, const OnnxOperand& other) const {
    return graph->node(op, OnnxType::Bool, {*this, graph->valueOf(other, type)}).front();
}

OnnxValue OnnxValue::to(OnnxType other) const {
    return graph->node("Cast", other, {*this}, {{"to", static_cast<std::int64_t>(other)}}).front();
}

OnnxValue OnnxValue::size(std::int64_t axis) const {
    return graph->node("Shape", OnnxType::Int64, {*this}).front().gather(0, axis);
}

OnnxValue OnnxValue::reshape(const OnnxOperands& sizes) const {
    return apply("Reshape", {graph->list(sizes)});
}

OnnxValue OnnxValue::permute(const OnnxInts& axes) const {
    return apply("Transpose", {}, {{"perm", axes}});
}

OnnxValue OnnxValue::unsqueeze(std::int64_t axis) const {
    return apply("Unsqueeze", {graph->list({axis})});
}

OnnxValue OnnxValue::squeeze(std::int64_t axis) const {
    return apply("Squeeze", {graph->list({axis})});
}

OnnxValue OnnxValue::slice(std::int64_t axis, const OnnxOperand& first, const OnnxOperand& end) const {
    return apply("Slice", {graph->list({first}), graph->list({end}), graph->list({axis})});
}

OnnxValue OnnxValue::gather(std::int64_t axis, const OnnxOperand& places) const {
    return apply("Gather", {graph->valueOf(places, OnnxType::Int64)}, {{"axis", axis}});
}

std::pair<OnnxValue, OnnxValue> OnnxValue::halves(std::int64_t axis) const {
    const auto parts = graph->node("Split", type, {*this}, {{"axis", axis}, {"num_outputs", 2}}, 2);
    return {parts[0], parts[1]};
}

OnnxValue OnnxValue::pad(const OnnxOperand& before, const OnnxOperand& after, const std::string& mode) const {
    return apply("Pad", {graph->list({before, after}), OnnxValue(), graph->list({0})}, {{"mode", mode}});
}

OnnxValue OnnxValue::unfold(std::int64_t length, std::int64_t step) const {
    const OnnxValue starts = graph->range(0, size(0) - (length - 1), step);
    return gather(0, starts.unsqueeze(1) + graph->range(0, length));
}

OnnxValue OnnxValue::reduce(const std::string& op, const OnnxInts& axes) const {
    return apply(op, {graph->table(axes)});
}

OnnxValue OnnxValue::variance(std::int64_t correction) const {
    return (*this - mean()).reduce("ReduceSumSquare", {0}) / (size(0) - correction).to(type);
}

OnnxValue concatenated(const std::vector<OnnxValue>& parts, std::int64_t axis) {
    const OnnxValue& first = parts.front();
    return parts.size() == 1 ? first : first.graph->node("Concat", first.type, parts, {{"axis", axis}}).front();
}

} // namespace headroom
