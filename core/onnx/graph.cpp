#include "onnx/graph.h"

#include <algorithm>
#include <bit>

namespace headroom {

static_assert(std::endian::native == std::endian::little, "A tensor's bytes go into the file as they are.");

OnnxValue OnnxGraph::input(const std::string& name, OnnxType type, const std::vector<OnnxDimension>& shape) {
    scopes_.back().fields += onnx::input(name, type, shape);
    return {this, name, type};
}

void OnnxGraph::output(const std::string& name, const OnnxValue& value, const std::vector<OnnxDimension>& shape) {
    scopes_.back().fields +=
        onnx::node({"Identity", {value.name}, {}, {name}, name}) + onnx::output(name, value.type, shape);
}

std::vector<OnnxValue> OnnxGraph::node(const std::string& op, OnnxType type, const std::vector<OnnxValue>& inputs,
                                       const std::vector<OnnxAttribute>& attributes, std::size_t outputs) {
    OnnxNode own{.op = op, .attributes = attributes};
    std::ranges::transform(inputs, std::back_inserter(own.inputs), &OnnxValue::name);
    while (own.inputs.back().empty()) { // Not every runtime takes an optional last input by an empty name.
        own.inputs.pop_back();
    }
    std::vector<OnnxValue>& values = scopes_.back().known[onnx::node(own)];
    if (values.empty()) {
        while (values.size() < outputs) {
            values.push_back({this, own.outputs.emplace_back(newName(op)), type});
        }
        own.name = own.outputs.front();
        scopes_.back().fields += onnx::node(own);
    }
    return values;
}

OnnxValue OnnxGraph::weight(const std::string& name, const OnnxInts& shape, int id) {
    const OnnxTensorInfo tensor{"weights/" + name, OnnxType::Float, shape};
    if (std::ranges::count(weights_, id, &OnnxWeight::id) == 0) {
        weights_.push_back({tensor, id});
    }
    return {this, tensor.name, tensor.type};
}

OnnxValue OnnxGraph::constant(OnnxTensorInfo tensor, const std::string& bytes) {
    const auto field = [&] { return onnx::initializerStart(tensor, std::ssize(bytes)) + bytes; };
    std::vector<OnnxValue>& values = scopes_.back().known[field()];
    if (values.empty()) {
        tensor.name = newName("constant");
        values.push_back({this, tensor.name, tensor.type});
        scopes_.back().fields += field();
    }
    return values.front();
}

OnnxValue OnnxGraph::valueOf(const OnnxOperand& operand, OnnxType type) {
    const auto* number = std::get_if<double>(&operand.value);
    if (number == nullptr) {
        return std::get<OnnxValue>(operand.value);
    }
    if (type == OnnxType::Int64) {
        return constant(std::vector{static_cast<std::int64_t>(*number)}, {});
    }
    return type == OnnxType::Float ? constant(std::vector{static_cast<float>(*number)}, {})
                                   : constant(std::vector{*number}, {});
}

OnnxValue OnnxGraph::list(const OnnxOperands& integers) {
    OnnxInts numbers;
    std::vector<OnnxValue> parts;
    const auto endNumbers = [&] {
        if (!numbers.empty()) {
            parts.push_back(table(numbers));
            numbers.clear();
        }
    };
    for (const OnnxOperand& integer : integers) {
        if (const auto* number = std::get_if<double>(&integer.value)) {
            numbers.push_back(static_cast<std::int64_t>(*number));
        } else {
            endNumbers();
            parts.push_back(std::get<OnnxValue>(integer.value).unsqueeze(0));
        }
    }
    endNumbers();
    return concatenated(parts, 0);
}

OnnxValue OnnxGraph::range(const OnnxOperand& first, const OnnxOperand& end, std::int64_t step) {
    return valueOf(first, OnnxType::Int64).apply("Range", {end, step});
}

/// ONNX has no assertion, but an index past the end is an error.
OnnxValue OnnxGraph::unless(const OnnxValue& isWrong, const std::string& message, const OnnxValue& scalar) {
    const OnnxNode check{
        "Gather", {scalar.unsqueeze(0).name, isWrong.to(OnnxType::Int64).name}, {}, {newName("checked")}, message};
    scopes_.back().fields += onnx::node(check);
    return {this, check.outputs.front(), scalar.type};
}

/// The rows are carried from turn to turn, since what a loop stacks by itself must have one shape in all turns.
std::vector<OnnxValue> OnnxGraph::joinedRows(const OnnxValue& count,
                                             const std::function<std::vector<OnnxRows>(const OnnxValue&)>& turn) {
    scopes_.push_back({onnx::graphName(newName("turn"))});
    const OnnxValue place = input(newName("place"), OnnxType::Int64, {});
    const OnnxValue goesOn = input(newName("condition"), OnnxType::Bool, {});
    output(newName("condition"), goesOn, {});
    const std::vector<OnnxRows> matrices = turn(place);
    for (const OnnxRows& rows : matrices) {
        const std::vector<OnnxDimension> shape{"", rows.width};
        const OnnxValue earlier = input(newName("rows"), OnnxType::Float, shape);
        output(newName("rows"), rows.join ? rows.join(earlier) : concatenated({earlier, rows.values}, 0), shape);
    }
    const OnnxBody body{std::move(scopes_.back().fields)};
    scopes_.pop_back();
    std::vector<OnnxValue> inputs{count, OnnxValue()};
    for (const OnnxRows& rows : matrices) {
        inputs.push_back(table(std::vector<float>(), {0, rows.width}));
    }
    return node("Loop", OnnxType::Float, inputs, {{"body", body}}, matrices.size());
}

} // namespace headroom
