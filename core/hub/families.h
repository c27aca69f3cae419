#pragma once

#include <array>
#include <string_view>

namespace headroom {

/// The names under which Transformers knows an encoder. What differs in their arithmetic is in ModelSpec.
struct EncoderFamily {
    std::string_view modelType;
    std::string_view title;
    std::string_view prefix; ///< Of the encoder's tensors in a task model.
    std::string_view classStem;
    bool hasXVector = true;
    bool hasPretraining = false; ///< A class with wav2vec2's contrastive head.
    bool alwaysHasMaskVector = false;
    bool mayLackFeatureNorm = false; ///< By feat_proj_layer_norm in its config.
    bool hasPositionBias = false;
};

inline constexpr std::array encoderFamilies{
    EncoderFamily{.modelType = "wav2vec2",
                  .title = "wav2vec2",
                  .prefix = "wav2vec2.",
                  .classStem = "Wav2Vec2",
                  .hasPretraining = true},
    EncoderFamily{.modelType = "hubert",
                  .title = "HuBERT",
                  .prefix = "hubert.",
                  .classStem = "Hubert",
                  .hasXVector = false,
                  .mayLackFeatureNorm = true},
    EncoderFamily{
        .modelType = "wavlm", .title = "WavLM", .prefix = "wavlm.", .classStem = "WavLM", .hasPositionBias = true},
    EncoderFamily{.modelType = "unispeech-sat",
                  .title = "UniSpeech-SAT",
                  .prefix = "unispeech_sat.",
                  .classStem = "UniSpeechSat",
                  .alwaysHasMaskVector = true}};

} // namespace headroom
