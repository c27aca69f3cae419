#pragma once

// The few messages of onnx.proto that a model needs, as bytes. Fields of one message may be joined in any order.

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace headroom {

/// By their numbers in TensorProto.DataType.
enum class OnnxType { Float = 1, Int64 = 7, Bool = 9, Double = 11 };

using OnnxInts = std::vector<std::int64_t>;
/// A size, or the name of one that varies, which may be empty.
using OnnxDimension = std::variant<std::int64_t, std::string>;
using OnnxEntries = std::vector<std::pair<std::string, std::string>>;

/// The fields of a GraphProto.
struct OnnxBody {
    std::string fields;
};

struct OnnxAttribute {
    std::string name;
    std::variant<std::int64_t, float, std::string, OnnxInts, OnnxBody> value;
};

struct OnnxNode {
    std::string op;
    std::vector<std::string> inputs; ///< An optional one that is left out is empty.
    std::vector<OnnxAttribute> attributes;
    std::vector<std::string> outputs;
    std::string name;
};

struct OnnxTensorInfo {
    std::string name;
    OnnxType type = OnnxType::Float;
    OnnxInts shape;
};

namespace onnx {

// Each of these is one field of a GraphProto.
std::string graphName(const std::string& name);
std::string node(const OnnxNode& node);
std::string input(const std::string& name, OnnxType type, const std::vector<OnnxDimension>& shape);
std::string output(const std::string& name, OnnxType type, const std::vector<OnnxDimension>& shape);
/// All but the `bytes` of its values, which must follow.
std::string initializerStart(const OnnxTensorInfo& tensor, std::int64_t bytes);
std::string externalInitializer(const OnnxTensorInfo& tensor, const std::string& file, std::int64_t offset,
                                std::int64_t bytes);

/// A ModelProto but for the `graphBytes` of its graph's fields, which must follow.
std::string modelStart(const std::string& description, const OnnxEntries& metadata, std::int64_t graphBytes);

} // namespace onnx
} // namespace headroom
