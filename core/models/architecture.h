#pragma once

#include "hub/stored_tensor.h"
#include "models/network.h"

namespace headroom {

class FakeOps;
class OnnxOps;

/// A kind of encoder. Each has a folder in architectures/, a line in registry/registry.cpp, and in its torch/ folder
/// a call of registerKernels().
class Architecture {
public:
    virtual ~Architecture() = default;

    [[nodiscard]] virtual std::vector<EncoderFamily> families() const = 0;
    /// The blocks below layer 1, from the front end up. They live as long as the program.
    [[nodiscard]] virtual std::span<const StemBlock> stem() const = 0;
    /// The config under the keys and with the defaults that shared code goes by, which are wav2vec2's.
    [[nodiscard]] virtual Json configDefaults(const ConfigReader& /*config*/) const { return Json::object(); }
    /// Fills in the front end, the stem and the sizes of the layers. The spec has its family and its dropout already.
    virtual void readConfig(ModelSpec& spec, const ConfigReader& config) const = 0;
    /// Writes what the spec says into keys that only this architecture has.
    virtual void describeConfig(Json& /*config*/, const ModelSpec& /*spec*/) const {}
    /// The spec has the file's sampling rate and normalisation already.
    virtual void readPreprocessor(ModelSpec& /*spec*/, const ConfigReader& /*preprocessor*/) const {}
    [[nodiscard]] virtual Json describePreprocessor(const ModelSpec& /*spec*/) const { return Json::object(); }
    /// Adds the encoder's tensors, up to and including the top tap.
    virtual EncoderLayout layOut(TensorList& tensors, const ModelSpec& spec, const Selection& selection) const = 0;
    /// The forward pass over sizes.
    [[nodiscard]] virtual const EncoderForward<FakeOps>& fakeForward() const = 0;
    /// The forward pass as nodes of an ONNX graph. Without one, that export is refused.
    [[nodiscard]] virtual const EncoderForward<OnnxOps>& onnxForward() const;

    /// One spelling for all the names that a tensor has had: that of today's Transformers, without a family's prefix.
    [[nodiscard]] virtual std::string canonicalName(std::string name) const;
    /// A checkpoint's tensors by those names. Refuses one that is given twice, unless by a language's adapter file.
    [[nodiscard]] StoredByName indexCheckpoint(const std::vector<std::filesystem::path>& files) const;
    /// The tensors of the model that one of a checkpoint holds, by their canonical names.
    [[nodiscard]] virtual StoredByName unpack(const StoredTensor& tensor) const {
        return {{canonicalName(tensor.name), tensor}};
    }
    /// The start that the canonical names of one module share, as "encoder.layers.3." or "classifier.".
    [[nodiscard]] virtual std::string moduleOf(const std::string& name) const;
    /// What a tensor with this canonical name belongs to, if that is a part which Headroom never loads.
    [[nodiscard]] virtual std::string_view unusedPartOf(const std::string& /*name*/) const { return {}; }

    /// Of models that it knows outside the hub.
    [[nodiscard]] virtual std::vector<std::string> modelNames() const { return {}; }
    /// Nothing for any other name.
    [[nodiscard]] virtual std::optional<ModelFiles> locate(const std::string& /*name*/, ModelPart /*part*/,
                                                           const Monitor& /*monitor*/) const {
        return std::nullopt;
    }
    /// Works out the config of a checkpoint that comes with none.
    [[nodiscard]] virtual std::optional<ModelFiles>
    describeByShapes(const std::vector<std::filesystem::path>& /*weights*/) const {
        return std::nullopt;
    }
};

/// A config with no model_type is of the first.
const std::vector<const Architecture*>& architectures();
/// For one from outside the core. Call it before any experiment is read, with an object that outlives them all.
void registerArchitecture(const Architecture& architecture);

} // namespace headroom
