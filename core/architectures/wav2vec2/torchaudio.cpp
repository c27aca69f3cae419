#include "architectures/wav2vec2/torchaudio.h"

#include "architectures/wav2vec2/fairseq_settings.h"
#include "architectures/wav2vec2/wav2vec2.h"
#include "base/files.h"
#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "hub/download.h"
#include "hub/hub.h"

#include <algorithm>
#include <array>

namespace headroom {
namespace {

/// In every published model a layer-norm CNN goes with pre-norm layers and normalised audio.
enum class Norms { Group, Layer };

/// Dropout of the projection, attention, activation and hidden states, then LayerDrop.
using Rates = std::array<double, 5>;
constexpr Rates baseRates{0.1, 0.1, 0, 0.1, 0.05};
constexpr Rates largeRates{0.1, 0.1, 0, 0, 0.2};
constexpr Rates lightRates{0.1, 0.1, 0, 0, 0};
constexpr Rates tunedRates{0, 0, 0.1, 0, 0.1};

struct Pipeline {
    std::string_view name;
    std::string_view file;
    std::int64_t hidden;
    Norms norms;
    Rates rates;
};

constexpr std::array pipelines{
    Pipeline{"WAV2VEC2_BASE", "wav2vec2_fairseq_base_ls960.pth", 768, Norms::Group, baseRates},
    Pipeline{"WAV2VEC2_ASR_BASE_10M", "wav2vec2_fairseq_base_ls960_asr_ll10m.pth", 768, Norms::Group, baseRates},
    Pipeline{"WAV2VEC2_ASR_BASE_100H", "wav2vec2_fairseq_base_ls960_asr_ls100.pth", 768, Norms::Group, baseRates},
    Pipeline{"WAV2VEC2_ASR_BASE_960H", "wav2vec2_fairseq_base_ls960_asr_ls960.pth", 768, Norms::Group, baseRates},
    Pipeline{"WAV2VEC2_LARGE", "wav2vec2_fairseq_large_ls960.pth", 1024, Norms::Group, largeRates},
    Pipeline{"WAV2VEC2_ASR_LARGE_10M", "wav2vec2_fairseq_large_ls960_asr_ll10m.pth", 1024, Norms::Group, largeRates},
    Pipeline{"WAV2VEC2_ASR_LARGE_100H", "wav2vec2_fairseq_large_ls960_asr_ls100.pth", 1024, Norms::Group, largeRates},
    Pipeline{"WAV2VEC2_ASR_LARGE_960H", "wav2vec2_fairseq_large_ls960_asr_ls960.pth", 1024, Norms::Group, largeRates},
    Pipeline{"WAV2VEC2_LARGE_LV60K", "wav2vec2_fairseq_large_lv60k.pth", 1024, Norms::Layer, lightRates},
    Pipeline{"WAV2VEC2_ASR_LARGE_LV60K_10M", "wav2vec2_fairseq_large_lv60k_asr_ll10m.pth", 1024, Norms::Layer,
             lightRates},
    Pipeline{"WAV2VEC2_ASR_LARGE_LV60K_100H", "wav2vec2_fairseq_large_lv60k_asr_ls100.pth", 1024, Norms::Layer,
             lightRates},
    Pipeline{"WAV2VEC2_ASR_LARGE_LV60K_960H", "wav2vec2_fairseq_large_lv60k_asr_ls960.pth", 1024, Norms::Layer,
             lightRates},
    Pipeline{"WAV2VEC2_XLSR53", "wav2vec2_fairseq_large_xlsr53.pth", 1024, Norms::Layer, {}},
    Pipeline{"WAV2VEC2_XLSR_300M", "wav2vec2_xlsr_300m.pth", 1024, Norms::Layer, {}},
    Pipeline{"WAV2VEC2_XLSR_1B", "wav2vec2_xlsr_1b.pth", 1280, Norms::Layer, {0.1}},
    Pipeline{"WAV2VEC2_XLSR_2B", "wav2vec2_xlsr_2b.pth", 1920, Norms::Layer, {0.1}},
    Pipeline{"HUBERT_BASE", "hubert_fairseq_base_ls960.pth", 768, Norms::Group, baseRates},
    Pipeline{"HUBERT_LARGE", "hubert_fairseq_large_ll60k.pth", 1024, Norms::Layer, {}},
    Pipeline{"HUBERT_XLARGE", "hubert_fairseq_xlarge_ll60k.pth", 1280, Norms::Layer, {}},
    Pipeline{"HUBERT_ASR_LARGE", "hubert_fairseq_large_ll60k_asr_ls960.pth", 1024, Norms::Layer, tunedRates},
    Pipeline{"HUBERT_ASR_XLARGE", "hubert_fairseq_xlarge_ll60k_asr_ls960.pth", 1280, Norms::Layer, tunedRates},
    Pipeline{"WAVLM_BASE", "wavlm_base.pth", 768, Norms::Group, baseRates},
    Pipeline{"WAVLM_BASE_PLUS", "wavlm_base_plus.pth", 768, Norms::Group, baseRates},
    Pipeline{"WAVLM_LARGE", "wavlm_large.pth", 1024, Norms::Layer, baseRates},
    Pipeline{"VOXPOPULI_ASR_BASE_10K_DE", "wav2vec2_voxpopuli_base_10k_asr_de.pt", 768, Norms::Group, tunedRates},
    Pipeline{"VOXPOPULI_ASR_BASE_10K_EN", "wav2vec2_voxpopuli_base_10k_asr_en.pt", 768, Norms::Group, tunedRates},
    Pipeline{"VOXPOPULI_ASR_BASE_10K_ES", "wav2vec2_voxpopuli_base_10k_asr_es.pt", 768, Norms::Group, tunedRates},
    Pipeline{"VOXPOPULI_ASR_BASE_10K_FR", "wav2vec2_voxpopuli_base_10k_asr_fr.pt", 768, Norms::Group, tunedRates},
    Pipeline{"VOXPOPULI_ASR_BASE_10K_IT", "wav2vec2_voxpopuli_base_10k_asr_it.pt", 768, Norms::Group, tunedRates}};

/// torchaudio has no SpecAugment, and so no mask vector.
ModelFiles describeEncoder(const fs::path& origin, std::string_view type, std::int64_t hidden, Norms norms,
                           const Rates& rates) {
    const bool layerNorms = norms == Norms::Layer;
    return {origin,
            {{"model_type", type},
             {"hidden_size", hidden},
             {"intermediate_size", 4 * hidden},
             {"num_hidden_layers", hidden == 768 ? 12 : (hidden == 1024 ? 24 : 48)},
             {"num_attention_heads", hidden == 768 ? 12 : 16},
             {"feat_extract_norm", layerNorms ? "layer" : "group"},
             {"do_stable_layer_norm", layerNorms},
             {"conv_bias", layerNorms && type == "wav2vec2"},
             {"feat_proj_dropout", rates[0]},
             {"attention_dropout", rates[1]},
             {"activation_dropout", rates[2]},
             {"hidden_dropout", rates[3]},
             {"layerdrop", rates[4]},
             {"mask_time_prob", 0.0}},
            {{"do_normalize", layerNorms}, {"normalize_epsilon", 1e-5}}};
}

/// The downloaded files have fairseq's three spare rows after the blank. torchaudio drops them as it loads.
void addEnglishLetters(ModelFiles& files, bool withSpareRows) {
    Json& ids = files.vocabulary;
    for (const std::string& token : splitList(withSpareRows ? "<pad>,<s>,</s>,<unk>" : "<pad>")) {
        ids.emplace(token, ids.size());
    }
    for (const char letter : std::string_view("|ETAONIHSRDLUMWCFGYPBVK'XJQZ")) {
        ids.emplace(std::string(1, letter), ids.size());
    }
    files.tokenizer = {{"split_special_tokens", true}};
    files.config.update({{"headroom", {{"task.kind", "ctc"}}}, {"vocab_size", ids.size()}});
}

ModelFiles describePipeline(const Pipeline& pipeline) {
    const std::string_view name = pipeline.name;
    ModelFiles files = describeEncoder(
        name, name.starts_with("HUBERT") ? "hubert" : (name.starts_with("WAVLM") ? "wavlm" : "wav2vec2"),
        pipeline.hidden, pipeline.norms, pipeline.rates);
    if (name.find("_ASR_") != std::string_view::npos && !name.starts_with("VOXPOPULI")) {
        addEnglishLetters(files, true);
    }
    return files;
}

fs::path fetchPipeline(const Pipeline& pipeline, const Monitor& monitor) {
    fs::path file = torchHubCacheFolder() / pipeline.file;
    if (fs::exists(file)) {
        return file;
    }
    const std::string url = fmt::format(
        "{}/{}", environment("HEADROOM_TORCHAUDIO_URL").value_or("https://download.pytorch.org/torchaudio/models"),
        pipeline.file);
    fs::create_directories(file.parent_path());
    const fs::path partial = file.string() + ".incomplete";
    const FileLock lock(file.string() + ".lock");
    if (!lock.tryLock()) {
        refuse("{}: another program is downloading it. Try again when that has ended.", pipeline.name);
    }
    const HttpReply reply = httpHead({url}, monitor);
    if (!reply.failure.empty()) {
        throw Error(ErrorKind::Internal,
                    fmt::format("{}: {} could not be downloaded ({}). Try again, or copy that file to {}.",
                                pipeline.name, withoutCredentials(url), reply.failure, file));
    }
    const std::string name = fmt::format("{} of {}", pipeline.file, pipeline.name);
    downloadWhole({{url, {}, 30}, name, parseInteger(reply.header("content-length")).value_or(0)}, partial, monitor);
    try {
        readCheckpointIndex(partial); // No checksum is published.
    } catch (const Error&) {
        discardDamaged(partial, name);
    }
    renameDurably(partial, file);
    return file;
}

} // namespace

std::vector<std::string> pipelineNames() {
    std::vector<std::string> names(pipelines.size());
    std::ranges::transform(pipelines, names.begin(), &Pipeline::name);
    return names;
}

std::optional<ModelFiles> locatePipeline(const std::string& name, ModelPart part, const Monitor& monitor) {
    constexpr std::string_view module = "torchaudio.pipelines.";
    const std::string own = name.substr(name.starts_with(module) ? module.size() : 0);
    const auto* pipeline = std::ranges::find(pipelines, own, &Pipeline::name);
    if (pipeline == pipelines.end()) {
        if (own != name || (own.find('_') != std::string::npos &&
                            own.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string::npos)) {
            refuse("{}: is not a pipeline of torchaudio that Headroom knows. Did you mean {}? `headroom-cli models` "
                   "lists them.",
                   name, nearest(own, pipelineNames()));
        }
        return std::nullopt;
    }
    ModelFiles files = describePipeline(*pipeline);
    if (part == ModelPart::Everything) {
        files.weights = {fetchPipeline(*pipeline, monitor)};
    }
    return files;
}

ModelFiles describeByShapes(const std::vector<fs::path>& weights) {
    if (const auto* pipeline = std::ranges::find(pipelines, weights.front().filename().string(), &Pipeline::file);
        pipeline != pipelines.end()) {
        return describePipeline(*pipeline);
    }
    const StoredByName stored = wav2vec2().indexCheckpoint(weights);
    const auto sizeOf = [&](const std::string& name, std::size_t axis = 0) {
        const auto found = stored.find(name);
        return found != stored.end() && axis < found->second.shape.size() ? found->second.shape[axis] : 0;
    };
    const auto convName = [](std::size_t conv, const char* ending) {
        return fmt::format("feature_extractor.conv_layers.{}.{}", conv, ending);
    };
    Shape channels;
    Shape kernels;
    while (const std::int64_t kernel = sizeOf(convName(kernels.size(), "conv.weight"), 2)) {
        channels.push_back(sizeOf(convName(kernels.size(), "conv.weight")));
        kernels.push_back(kernel);
    }
    const std::int64_t hidden = sizeOf("feature_projection.projection.weight");
    const FairseqSettings own(weights.front());
    const bool usualHeads = std::ranges::count(std::array{768, 1024, 1280, 1920}, hidden) > 0;
    if ((kernels != Shape{10, 3, 3, 3, 3, 2, 2} && !own.has("conv_feature_layers")) ||
        (!usualHeads && !own.has("encoder_attention_heads"))) {
        refuse("{}: has no config.json beside it, and is not of a published size, so its strides and heads are "
               "unknown. Put a Transformers config of it there.",
               weights.front());
    }
    int layers = 0;
    while (sizeOf(fmt::format("encoder.layers.{}.layer_norm.weight", layers)) > 0) {
        ++layers;
    }
    const bool layerNorms = sizeOf(convName(1, "layer_norm.weight")) > 0;
    const std::int64_t buckets = sizeOf("encoder.layers.0.attention.rel_attn_embed.weight");
    ModelFiles files = describeEncoder(weights.front(), buckets > 0 ? "wavlm" : "wav2vec2", hidden,
                                       layerNorms ? Norms::Layer : Norms::Group, baseRates);
    files.config.update(
        {{"conv_dim", channels},
         {"conv_bias", sizeOf(convName(0, "conv.bias")) > 0},
         {"num_hidden_layers", layers},
         {"intermediate_size",
          std::max<std::int64_t>(sizeOf("encoder.layers.0.feed_forward.intermediate_dense.weight"), 1)}});
    const std::string positional = "encoder.pos_conv_embed.conv.parametrizations.weight.original1";
    if (const std::int64_t width = sizeOf(positional, 1); width > 0) {
        files.config.update(
            {{"num_conv_pos_embeddings", sizeOf(positional, 2)}, {"num_conv_pos_embedding_groups", hidden / width}});
    }
    if (buckets > 0) {
        files.config["num_buckets"] = buckets;
    }
    own.applyTo(files);
    const bool english = sizeOf("lm_head.weight") == 29;
    if (english) {
        addEnglishLetters(files, false);
    }
    if (english || !own.has("encoder_attention_heads") || !own.has("layer_norm_first") || !own.has("normalize")) {
        files.notices.push_back(
            {fmt::format("{} has no config.json beside it. By its shapes it is taken for a published model: {} heads, "
                         "{} layers, {}{}. If it is otherwise, put a Transformers config there.",
                         weights.front().filename(), dumpJson(files.config["num_attention_heads"]),
                         files.config["do_stable_layer_norm"] == true ? "pre-norm" : "post-norm",
                         files.preprocessor["do_normalize"] == true ? "normalised audio" : "audio as it is",
                         english ? ", torchaudio's English letters" : ""),
             true});
    }
    return files;
}

} // namespace headroom
