#include "models/architecture.h"

#include "base/format.h"

namespace headroom {

const EncoderForward<OnnxOps>& Architecture::onnxForward() const {
    refuse("{} has no form in ONNX. Export it for Transformers.", families().front().title);
}

std::string Architecture::canonicalName(std::string name) const {
    for (const EncoderFamily& family : families()) {
        if (name.starts_with(family.prefix)) {
            return name.substr(family.prefix.size());
        }
    }
    return name;
}

StoredByName Architecture::indexCheckpoint(const std::vector<std::filesystem::path>& files) const {
    StoredByName stored;
    for (const auto& file : files) {
        for (const StoredTensor& whole : readCheckpointIndex(file)) {
            if (whole.name.ends_with(".num_batches_tracked")) { // A batch norm's count changes no output.
                continue;
            }
            for (const auto& [name, tensor] : unpack(whole)) {
                if (isLanguageFile(file)) {
                    stored.erase(name);
                }
                if (const auto [earlier, isNew] = stored.try_emplace(name, tensor); !isNew) {
                    refuse("{}: {} and {} are the same weight, given twice. Remove one.", tensor.file,
                           earlier->second.name, tensor.name);
                }
            }
        }
    }
    return stored;
}

std::string Architecture::moduleOf(const std::string& name) const {
    constexpr std::string_view layers = "encoder.layers.";
    return name.substr(0, name.find('.', name.starts_with(layers) ? layers.size() : 0) + 1);
}

} // namespace headroom
