#pragma once

// Plain values as bytes, for a worker or a server of the same version.

#include "audio/audio.h"
#include "base/json.h"

#include <boost/pfr/core.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include <sstream>

namespace cereal {

/// A plain struct is serialised field by field, so a new field needs no line here.
template <typename Archive, typename Value>
requires(std::is_aggregate_v<Value>&& std::is_class_v<Value> &&
         !requires { std::tuple_size<Value>::value; }) void serialize(Archive& archive, Value& value) {
    boost::pfr::for_each_field(value, [&](auto& field) { archive(field); });
}

template <typename Archive>
void serialize(Archive& archive, headroom::AudioSource& source) {
    archive(source.file, source.segment, source.checksums, source.mayBeCut);
}

template <typename Archive>
void serialize(Archive& archive, std::filesystem::path& path) {
    std::string text = path.native();
    archive(text);
    if constexpr (Archive::is_loading::value) {
        path = text;
    }
}

template <typename Archive>
void serialize(Archive& archive, headroom::Json& json) {
    using headroom::Json;
    std::vector<std::uint8_t> bytes = Json::to_cbor(json);
    archive(bytes);
    if constexpr (Archive::is_loading::value) {
        json = Json::from_cbor(bytes);
    }
}

} // namespace cereal

namespace headroom {

template <typename Value>
std::string encoded(const Value& value) {
    std::ostringstream stream;
    cereal::BinaryOutputArchive archive(stream);
    archive(value);
    return std::move(stream).str();
}

template <typename Value>
Value decoded(std::string bytes) {
    std::istringstream stream(std::move(bytes));
    cereal::BinaryInputArchive archive(stream);
    Value value{};
    archive(value);
    return value;
}

} // namespace headroom
