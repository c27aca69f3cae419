#pragma once

#include "onnx/value.h"

#include <functional>
#include <map>

namespace headroom {

/// An fp32 tensor whose values are read only as the file is written.
struct OnnxWeight {
    OnnxTensorInfo tensor;
    int id = 0; ///< What its reader knows it by.
};

/// An fp32 matrix.
struct OnnxRows {
    OnnxValue values;
    std::int64_t width = 0;
    /// In a loop, what it makes of the rows so far. Without it, these go below them.
    std::function<OnnxValue(const OnnxValue& earlier)> join;
};

/// Collects the nodes of a model. A node or a constant that is asked for twice is there once. Its own names have a "/".
class OnnxGraph {
public:
    OnnxGraph() = default;
    OnnxGraph(const OnnxGraph&) = delete;
    OnnxGraph& operator=(const OnnxGraph&) = delete;

    OnnxValue input(const std::string& name, OnnxType type, const std::vector<OnnxDimension>& shape);
    void output(const std::string& name, const OnnxValue& value, const std::vector<OnnxDimension>& shape);
    /// All its outputs have that type.
    std::vector<OnnxValue> node(const std::string& op, OnnxType type, const std::vector<OnnxValue>& inputs,
                                const std::vector<OnnxAttribute>& attributes = {}, std::size_t outputs = 1);
    OnnxValue weight(const std::string& name, const OnnxInts& shape, int id);

    /// A number becomes a scalar of that type.
    OnnxValue valueOf(const OnnxOperand& operand, OnnxType type);
    /// Of int64, float or double. Without a shape it has one axis.
    template <typename Number>
    OnnxValue table(const std::vector<Number>& values, const OnnxInts& shape = {}) {
        return constant(values, shape.empty() ? OnnxInts{std::ssize(values)} : shape);
    }
    /// One axis of int64, from scalars.
    OnnxValue list(const OnnxOperands& integers);
    OnnxValue range(const OnnxOperand& first, const OnnxOperand& end, std::int64_t step = 1);

    /// Gives a scalar back, unless `isWrong`. Then the run fails, in a node with the message for its name.
    OnnxValue unless(const OnnxValue& isWrong, const std::string& message, const OnnxValue& scalar);
    /// Runs what `turn` adds `count` times, and joins the rows of each matrix that it returns.
    std::vector<OnnxValue> joinedRows(const OnnxValue& count,
                                      const std::function<std::vector<OnnxRows>(const OnnxValue& place)>& turn);

    /// Of its GraphProto, but for the weights.
    [[nodiscard]] std::string fields() const { return onnx::graphName("model") + scopes_.front().fields; }
    [[nodiscard]] const std::vector<OnnxWeight>& weights() const { return weights_; }

private:
    /// The graph itself, or the body of a loop.
    struct Scope {
        std::string fields;
        std::map<std::string, std::vector<OnnxValue>> known; ///< By their bytes, before they had names.
    };

    template <typename Number>
    OnnxValue constant(const std::vector<Number>& values, const OnnxInts& shape) {
        const OnnxType real = std::is_same_v<Number, float> ? OnnxType::Float : OnnxType::Double;
        return constant({"", std::is_same_v<Number, std::int64_t> ? OnnxType::Int64 : real, shape},
                        {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Number)});
    }
    OnnxValue constant(OnnxTensorInfo tensor, const std::string& bytes);
    std::string newName(const std::string& kind) { return kind + "/" + std::to_string(++names_); }

    std::vector<Scope> scopes_ = std::vector<Scope>(1);
    std::vector<OnnxWeight> weights_;
    std::int64_t names_ = 0;
};

} // namespace headroom
