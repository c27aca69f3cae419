// The names that Transformers, torchaudio and fairseq have given these models' tensors.

#include "architectures/wav2vec2/wav2vec2.h"
#include "base/format.h"

#include <regex>

namespace headroom {
namespace {

std::string encoderPrefixes() {
    std::string pattern = R"(^(w2v_encoder\.w2v_model)";
    for (const EncoderFamily& family : wav2vec2().families()) {
        pattern.append("|").append(family.prefix.substr(0, family.prefix.size() - 1));
    }
    return pattern + R"()\.)";
}

/// Applied in order.
const std::vector<std::pair<std::regex, const char*>>& renamings() {
    const auto rule = [](const char* from, const char* to) { return std::pair(std::regex(from), to); };
    static const std::vector rules{
        rule(R"(^(module\.|model\.|_orig_mod\.)+)", ""), rule(encoderPrefixes().c_str(), ""),
        rule(R"(\.weight_g$)", ".parametrizations.weight.original0"),
        rule(R"(\.weight_v$)", ".parametrizations.weight.original1"),
        // torchaudio
        rule(R"(^encoder\.(feature_projection\.))", "$1"), rule(R"(^encoder\.transformer\.)", "encoder."),
        rule(R"(\.attention\.attention\.)", ".attention."), rule(R"(^(aux|w2v_encoder\.proj)\.)", "lm_head."),
        // fairseq
        rule(R"((conv_layers\.\d+)\.0\.)", "$1.conv."), rule(R"((conv_layers\.\d+)\.2\.(1\.)?)", "$1.layer_norm."),
        rule(R"(^layer_norm\.)", "feature_projection.layer_norm."),
        rule(R"(^post_extract_proj\.)", "feature_projection.projection."),
        rule(R"(^encoder\.pos_conv\.0\.)", "encoder.pos_conv_embed.conv."), rule(R"(\.self_attn\.)", ".attention."),
        rule(R"(\.self_attn_layer_norm\.)", ".layer_norm."),
        rule(R"((layers\.\d+)\.fc1\.)", "$1.feed_forward.intermediate_dense."),
        rule(R"((layers\.\d+)\.fc2\.)", "$1.feed_forward.output_dense."), rule("^mask_emb$", "masked_spec_embed"),
        rule(R"(^quantizer\.vars$)", "quantizer.codevectors"), rule(R"(^final_proj\.)", "project_hid."),
        // WavLM's and UniSpeech-SAT's authors
        rule(R"(\.relative_attention_bias\.)", ".rel_attn_embed."), rule(R"(\.grep_linear\.)", ".gru_rel_pos_linear."),
        rule(R"(\.grep_a$)", ".gru_rel_pos_const"), rule(R"(^encoder\.(layer_norm_for_extract\.))", "$1"),
        // Some copies of the emotion notebook
        rule(R"(^classifier\.output\.)", "classifier.out_proj."),
        // Early Transformers
        rule(R"(layer_norm\.gamma$)", "layer_norm.weight"), rule(R"(layer_norm\.beta$)", "layer_norm.bias")};
    return rules;
}

} // namespace

std::string Wav2Vec2::canonicalName(std::string name) const {
    constexpr std::size_t longestName = 300; // std::regex recurses on a long one.
    for (const auto& [from, to] : renamings()) {
        name = name.size() <= longestName ? std::regex_replace(name, from, to) : name;
    }
    return name;
}

/// torchaudio's WavLM stacks the query, the key and the value.
StoredByName Wav2Vec2::unpack(const StoredTensor& tensor) const {
    const std::string name = canonicalName(tensor.name);
    const std::size_t stacked = name.find(".in_proj_");
    if (stacked == std::string::npos || tensor.bytes == 0 || tensor.shape.empty() || tensor.shape.front() % 3 != 0) {
        return {{name, tensor}};
    }
    StoredByName parts;
    const std::int64_t rows = tensor.shape.front() / 3;
    for (std::int64_t part = 0; part < 3; ++part) {
        parts.emplace(fmt::format("{}.{}_proj.{}", name.substr(0, stacked), "qkv"[part], name.substr(stacked + 9)),
                      tensor.rows(part * rows, rows));
    }
    return parts;
}

std::string Wav2Vec2::moduleOf(const std::string& name) const {
    constexpr const char* convs = "feature_extractor.conv_layers."; // The x-vector head shares the first word.
    return name.starts_with(convs) ? convs : Architecture::moduleOf(name);
}

} // namespace headroom
