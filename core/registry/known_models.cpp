#include "models/known_models.h"

namespace headroom {
namespace {

Json baseShape(const char* type) {
    return {{"model_type", type}};
}

Json largeShape(const char* type, int hidden = 1024, int layers = 24, const Json& more = Json::object()) {
    Json shape{{"model_type", type},          {"hidden_size", hidden},       {"intermediate_size", 4 * hidden},
               {"num_hidden_layers", layers}, {"num_attention_heads", 16},   {"feat_extract_norm", "layer"},
               {"conv_bias", true},           {"do_stable_layer_norm", true}};
    shape.update(more);
    return shape;
}

Json whisperShape(int hidden, int layers, int mels = 80) {
    return {{"model_type", "whisper"},
            {"d_model", hidden},
            {"encoder_ffn_dim", 4 * hidden},
            {"encoder_layers", layers},
            {"encoder_attention_heads", hidden / 64},
            {"num_mel_bins", mels}};
}

} // namespace

const std::vector<KnownModel>& knownModels() {
    constexpr const char* apache = "Apache 2.0";
    constexpr const char* shareAlike = "CC BY-SA 3.0";
    constexpr const char* nonCommercial = "CC BY-NC 4.0";
    static const std::vector<KnownModel> all{
        {"openai/whisper-tiny", "99 languages; the quickest", apache, whisperShape(384, 4)},
        {"openai/whisper-base", "99 languages", apache, whisperShape(512, 6)},
        {"openai/whisper-small", "99 languages; good at emotion", apache, whisperShape(768, 12)},
        {"openai/whisper-medium", "99 languages", apache, whisperShape(1024, 24)},
        {"openai/whisper-large-v3", "100 languages", apache, whisperShape(1280, 32, 128)},
        {"facebook/w2v-bert-2.0",
         "143 languages",
         "MIT",
         {{"model_type", "wav2vec2-bert"}, {"apply_spec_augment", false}}},
        {"facebook/mms-300m", "1,400 languages", nonCommercial, largeShape("wav2vec2")},
        {"facebook/mms-1b-all", "recognises 1,100 languages, with adapters", nonCommercial,
         largeShape("wav2vec2", 1280, 48, {{"adapter_attn_dim", 16}})},
        {"facebook/wav2vec2-base", "English", apache, baseShape("wav2vec2")},
        {"facebook/wav2vec2-base-960h", "English, tuned for recognition", apache, baseShape("wav2vec2")},
        {"facebook/wav2vec2-large-lv60", "English", apache, largeShape("wav2vec2")},
        {"facebook/wav2vec2-large-xlsr-53", "53 languages", apache, largeShape("wav2vec2")},
        {"facebook/wav2vec2-xls-r-300m", "128 languages", apache, largeShape("wav2vec2")},
        {"facebook/wav2vec2-xls-r-1b", "128 languages", apache, largeShape("wav2vec2", 1280, 48)},
        {"facebook/wav2vec2-xls-r-2b", "128 languages", apache, largeShape("wav2vec2", 1920, 48)},
        {"facebook/wav2vec2-conformer-rel-pos-large", "English", apache,
         largeShape("wav2vec2-conformer", 1024, 24, {{"hidden_act", "swish"}})},
        {"facebook/data2vec-audio-base", "English", apache, baseShape("data2vec-audio")},
        {"facebook/hubert-base-ls960", "English", apache, baseShape("hubert")},
        {"facebook/hubert-large-ll60k", "English", apache, largeShape("hubert")},
        {"microsoft/wavlm-base-plus", "English, with noise and overlap", shareAlike, baseShape("wavlm")},
        {"microsoft/wavlm-base-plus-sv", "tuned for speakers", shareAlike, baseShape("wavlm")},
        {"microsoft/wavlm-large", "English, with noise and overlap", shareAlike,
         largeShape("wavlm", 1024, 24, {{"conv_bias", false}})},
        {"microsoft/unispeech-sat-base-plus", "English, aware of speakers", shareAlike, baseShape("unispeech-sat")},
        {"microsoft/unispeech-sat-base-plus-sv", "tuned for speakers", shareAlike, baseShape("unispeech-sat")},
        {"WAV2VEC2_BASE", "torchaudio's, English", "MIT", baseShape("wav2vec2")},
        {"WAV2VEC2_ASR_BASE_960H", "torchaudio's, tuned for recognition", "MIT", baseShape("wav2vec2")}};
    return all;
}

} // namespace headroom
