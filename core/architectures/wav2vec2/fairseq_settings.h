#pragma once

#include "models/model_files.h"

namespace headroom {

/// What a checkpoint of fairseq, or of WavLM's authors, says of its model beside the weights.
class FairseqSettings {
public:
    /// Any other checkpoint has none.
    explicit FairseqSettings(std::filesystem::path checkpoint);

    [[nodiscard]] bool has(const char* key) const { return settings_.contains(key); }
    /// Puts those that the tensors' shapes do not show into Transformers' terms.
    void applyTo(ModelFiles& files) const;

private:
    void applyConvs(Json& config) const;

    std::filesystem::path file_;
    Json settings_;
};

} // namespace headroom
