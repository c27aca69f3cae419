#include "onnx/proto.h"

#include <protozero/pbf_writer.hpp>

namespace headroom::onnx {
namespace {

using protozero::pbf_writer;

// Those of ONNX 1.13, which ONNX Runtime reads from 1.14 on.
constexpr std::int64_t irVersion = 8;
constexpr std::int64_t opset = 18;

struct ModelField {
    static constexpr unsigned irVersion = 1, producer = 2, producerVersion = 3, description = 6, graph = 7, opset = 8,
                              metadata = 14;
    static constexpr unsigned opsetDomain = 1, opsetVersion = 2;
};
struct GraphField {
    static constexpr unsigned node = 1, name = 2, initializer = 5, input = 11, output = 12;
};
struct NodeField {
    static constexpr unsigned input = 1, output = 2, name = 3, op = 4, attribute = 5;
};
struct AttributeField {
    static constexpr unsigned name = 1, real = 2, integer = 3, text = 4, graph = 6, integers = 8, type = 20;
    enum Type { Real = 1, Integer = 2, Text = 3, Graph = 5, Integers = 7 };
};
struct TensorField {
    static constexpr unsigned dimension = 1, type = 2, name = 8, rawData = 9, externalData = 13, location = 14;
    enum Location { External = 1 };
};
struct ValueField {
    static constexpr unsigned name = 1, type = 2;         // ValueInfoProto
    static constexpr unsigned tensorType = 1;             // TypeProto
    static constexpr unsigned elementType = 1, shape = 2; // TypeProto.Tensor
    static constexpr unsigned dimension = 1;              // TensorShapeProto
    static constexpr unsigned size = 1, nameOfSize = 2;   // TensorShapeProto.Dimension
};

/// What comes before a field's `bytes`. With it, weights go to the file without passing through a message.
std::string fieldStart(unsigned field, std::size_t bytes) {
    std::string start;
    protozero::add_varint_to_buffer(&start,
                                    field << 3U | static_cast<unsigned>(protozero::pbf_wire_type::length_delimited));
    protozero::add_varint_to_buffer(&start, bytes);
    return start;
}

std::string fieldOf(unsigned field, const std::string& content) {
    return fieldStart(field, content.size()) + content;
}

std::string entryFields(unsigned field, const OnnxEntries& entries) {
    constexpr unsigned keyField = 1, valueField = 2;
    std::string fields;
    for (const auto& [key, value] : entries) {
        fields += fieldOf(field, fieldOf(keyField, key).append(fieldOf(valueField, value)));
    }
    return fields;
}

std::string attributeMessage(const OnnxAttribute& attribute) {
    using Field = AttributeField;
    std::string message;
    pbf_writer writer(message);
    writer.add_string(Field::name, attribute.name);
    if (const auto* integer = std::get_if<std::int64_t>(&attribute.value)) {
        writer.add_enum(Field::type, Field::Integer);
        writer.add_int64(Field::integer, *integer);
    } else if (const auto* real = std::get_if<float>(&attribute.value)) {
        writer.add_enum(Field::type, Field::Real);
        writer.add_float(Field::real, *real);
    } else if (const auto* text = std::get_if<std::string>(&attribute.value)) {
        writer.add_enum(Field::type, Field::Text);
        writer.add_string(Field::text, *text);
    } else if (const auto* body = std::get_if<OnnxBody>(&attribute.value)) {
        writer.add_enum(Field::type, Field::Graph);
        writer.add_message(Field::graph, body->fields);
    } else {
        writer.add_enum(Field::type, Field::Integers);
        for (const std::int64_t each : std::get<OnnxInts>(attribute.value)) {
            writer.add_int64(Field::integers, each);
        }
    }
    return message;
}

std::string valueMessage(const std::string& name, OnnxType type, const std::vector<OnnxDimension>& shape) {
    std::string dimensions;
    for (const OnnxDimension& dimension : shape) {
        std::string own;
        if (const auto* size = std::get_if<std::int64_t>(&dimension)) {
            pbf_writer(own).add_int64(ValueField::size, *size);
        } else if (const auto& varying = std::get<std::string>(dimension); !varying.empty()) {
            pbf_writer(own).add_string(ValueField::nameOfSize, varying);
        }
        dimensions += fieldOf(ValueField::dimension, own);
    }
    std::string tensor = fieldOf(ValueField::shape, dimensions);
    pbf_writer(tensor).add_enum(ValueField::elementType, static_cast<int>(type));
    return fieldOf(ValueField::name, name) + fieldOf(ValueField::type, fieldOf(ValueField::tensorType, tensor));
}

std::string tensorFields(const OnnxTensorInfo& tensor) {
    std::string fields;
    pbf_writer writer(fields);
    for (const std::int64_t size : tensor.shape) {
        writer.add_int64(TensorField::dimension, size);
    }
    writer.add_enum(TensorField::type, static_cast<int>(tensor.type));
    writer.add_string(TensorField::name, tensor.name);
    return fields;
}

} // namespace

std::string graphName(const std::string& name) {
    return fieldOf(GraphField::name, name);
}

std::string node(const OnnxNode& node) {
    std::string message = fieldOf(NodeField::op, node.op) + fieldOf(NodeField::name, node.name);
    for (const std::string& name : node.inputs) {
        message += fieldOf(NodeField::input, name);
    }
    for (const std::string& name : node.outputs) {
        message += fieldOf(NodeField::output, name);
    }
    for (const OnnxAttribute& attribute : node.attributes) {
        message += fieldOf(NodeField::attribute, attributeMessage(attribute));
    }
    return fieldOf(GraphField::node, message);
}

std::string input(const std::string& name, OnnxType type, const std::vector<OnnxDimension>& shape) {
    return fieldOf(GraphField::input, valueMessage(name, type, shape));
}

std::string output(const std::string& name, OnnxType type, const std::vector<OnnxDimension>& shape) {
    return fieldOf(GraphField::output, valueMessage(name, type, shape));
}

std::string initializerStart(const OnnxTensorInfo& tensor, std::int64_t bytes) {
    const std::string fields = tensorFields(tensor) + fieldStart(TensorField::rawData, bytes);
    return fieldStart(GraphField::initializer, fields.size() + bytes) + fields;
}

std::string externalInitializer(const OnnxTensorInfo& tensor, const std::string& file, std::int64_t offset,
                                std::int64_t bytes) {
    std::string message =
        tensorFields(tensor) +
        entryFields(TensorField::externalData,
                    {{"location", file}, {"offset", std::to_string(offset)}, {"length", std::to_string(bytes)}});
    pbf_writer(message).add_enum(TensorField::location, TensorField::External);
    return fieldOf(GraphField::initializer, message);
}

std::string modelStart(const std::string& description, const OnnxEntries& metadata, std::int64_t graphBytes) {
    std::string operators = fieldOf(ModelField::opsetDomain, "");
    pbf_writer(operators).add_int64(ModelField::opsetVersion, opset);
    std::string fields;
    pbf_writer writer(fields);
    writer.add_int64(ModelField::irVersion, irVersion);
    writer.add_string(ModelField::producer, "Headroom");
    writer.add_string(ModelField::producerVersion, HEADROOM_VERSION);
    writer.add_string(ModelField::description, description);
    writer.add_message(ModelField::opset, operators);
    return fields + entryFields(ModelField::metadata, metadata) + fieldStart(ModelField::graph, graphBytes);
}

} // namespace headroom::onnx
