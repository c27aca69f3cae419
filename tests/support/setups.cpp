#include "support/setups.h"

#include "base/random.h"

namespace headroom::test {
namespace {

class Dice {
public:
    explicit Dice(std::uint64_t seed) : key_(seed) {}

    std::int64_t between(std::int64_t least, std::int64_t most) {
        return least +
               static_cast<std::int64_t>(key_.with(++count_).bits() % static_cast<std::uint64_t>(most - least + 1));
    }

    template <typename Value>
    Value among(const std::vector<Value>& values) {
        return values[static_cast<std::size_t>(between(0, std::ssize(values) - 1))];
    }

private:
    RandomKey key_;
    std::uint64_t count_ = 0;
};

void drawEncoderAndHeads(Json& config, Dice& dice) {
    config["model_type"] =
        dice.among<std::string>({"wav2vec2", "wav2vec2", "wavlm", "wavlm", "hubert", "unispeech-sat"});
    config["feat_proj_layer_norm"] = dice.between(0, 1) == 1;
    const auto width = dice.among<int>({16, 64});
    config.update({{"tdnn_dim", {width, width, width, width, 3 * width}},
                   {"xvector_output_dim", width},
                   {"codevector_dim", width},
                   {"proj_codevector_dim", width}});
    config["num_codevectors_per_group"] = dice.among<int>({16, 64});
    config["num_negatives"] = dice.among<int>({10, 100});
    config["mask_time_length"] = dice.among<int>({2, 10});
}

void drawTaskAndOptions(Experiment& experiment, Dice& dice) {
    TaskSettings& task = experiment.task;
    ModelSettings& model = experiment.model;
    task.kind = dice.among<std::string>({"classify", "classify", "regress", "speaker", "ctc", "pretrain"});
    task.pooling = dice.among<Pooling>({Pooling::Mean, Pooling::Statistics, Pooling::Max, Pooling::Attention});
    task.head = dice.among<HeadForm>({HeadForm::Projector, HeadForm::Linear, HeadForm::DenseTanh});
    task.loss = experiment.train.batch > 1 && dice.between(0, 1) == 1 ? RegressionLoss::Concordance
                                                                      : RegressionLoss::SquaredError;
    if (task.kind == "speaker") {
        task.targets = {"label"};
    } else if (task.kind == "ctc") {
        experiment.data.maxClipSeconds.reset();
    } else if (task.kind == "pretrain") {
        model.timeMask = dice.among<double>({0.2, 0.65});
        model.taps = {model.taps.back() == "all" ? "3" : model.taps.back()};
    }
    if (dice.between(0, 3) == 0) {
        model.lora = {dice.among<std::string>({"all", "2-3"})};
        model.loraTargets = dice.among<LoraTargets>({LoraTargets::QueryValue, LoraTargets::All});
    }
    model.frozenDropout = dice.between(0, 5) == 0;
    experiment.train.unfreezeAt = dice.among<int>({1, 1, 1, 2});
    if (dice.between(0, 4) == 0) {
        experiment.augment = {Range{10, 30}, Range{-6, 6}, Range{0.8, 1.2}};
    }
    if (dice.between(0, 1) == 0) { // These two have the heads of the others.
        task.kind = task.kind == "classify" ? "multilabel" : (task.kind == "ctc" ? "phones" : task.kind);
    }
}

/// In a quarter of the set-ups that can have them. Every third clip lacks a rating.
void drawFurtherHeads(Experiment& experiment, std::int64_t layers, Dice& dice) {
    if (experiment.task.kind == "pretrain" || dice.between(0, 3) > 0) {
        return;
    }
    const bool mayTranscribe = experiment.task.answer() != Answer::Text && !experiment.data.maxClipSeconds;
    for (std::int64_t count = dice.between(1, 3); std::ssize(experiment.heads) < count;) {
        const std::size_t place = experiment.heads.size();
        TaskSettings task{
            dice.among<std::string>({"classify", "regress", place == 0 && mayTranscribe ? "ctc" : "speaker"})};
        task.name = "head" + std::to_string(place);
        task.targets = {task.kind == "regress" ? "rating" : (task.kind == "ctc" ? "text" : "label")};
        task.pooling = dice.among<Pooling>({Pooling::Mean, Pooling::Statistics, Pooling::Max, Pooling::Attention});
        task.head = dice.among<HeadForm>({HeadForm::Projector, HeadForm::Linear, HeadForm::DenseTanh});
        task.loss = experiment.task.loss;
        task.weight = dice.among<double>({0.3, 1});
        const std::string tap = std::to_string(dice.between(1, layers));
        experiment.heads.push_back({task, dice.among<std::vector<std::string>>({{}, {tap}, {tap}, {"0", tap}})});
    }
}

void drawOtherEncoder(Json& config, ModelSettings& model, Dice& dice) {
    const auto type = dice.among<std::string>({"whisper", "whisper", "wav2vec2-bert", "wav2vec2-bert",
                                               "wav2vec2-conformer", "data2vec-audio", "hubert", "wav2vec2"});
    const bool isBert = type == "wav2vec2-bert";
    config.update({{"model_type", type}, {"conv_pos_batch_norm", true}, {"num_adapter_layers", 1}});
    if (type == "whisper") {
        config.update({{"max_source_positions", 400}, {"apply_spec_augment", true}});
        config["num_mel_bins"] = dice.among<int>({80, 128});
        model.padToWindow = dice.between(0, 2) == 0;
    } else if (isBert || type == "wav2vec2-conformer") {
        config["position_embeddings_type"] = dice.among<std::string>(
            {isBert ? "relative_key" : "relative", isBert ? "relative_key" : "relative", "rotary"});
        config["conv_depthwise_kernel_size"] = dice.among<int>({5, 31});
    } else if (type == "data2vec-audio") {
        config["num_conv_pos_embeddings"] = dice.between(2, 5);
    } else if (type == "wav2vec2") {
        config.update({{"do_stable_layer_norm", true}, {"adapter_attn_dim", dice.among<int>({4, 16})}});
        model.adapters.assign(model.lora.empty() && dice.between(0, 1) == 1 ? 1 : 0, "all");
    }
    config["add_adapter"] = dice.between(0, 1) == 1;
    const ModelSpec spec = readEncoderSpec({"config.json", config});
    std::erase_if(model.freeze, [&](const std::string& word) {
        return std::ranges::count(stemBlockNames(), word) >
               std::ranges::count(spec.blocks.stem, word, &StemBlock::name);
    });
}

} // namespace

Experiment randomExperiment(const Scratch& scratch, std::uint64_t seed) {
    Dice dice(seed);
    const auto heads = dice.among<std::int64_t>({1, 2, 4});
    const std::int64_t hidden = heads * dice.among<std::int64_t>({8, 16, 24});
    const std::int64_t layers = dice.between(4, 10);
    Json config{{"model_type", "wav2vec2"},
                {"hidden_size", hidden},
                {"num_attention_heads", heads},
                {"num_hidden_layers", layers}};
    config["conv_dim"] = std::vector(7, dice.among<int>({8, 16, 32}));
    config["conv_bias"] = dice.between(0, 1) == 1;
    config["feat_extract_norm"] = dice.among<std::string>({"group", "layer"});
    config["do_stable_layer_norm"] = dice.between(0, 1) == 1;
    config["intermediate_size"] = hidden * dice.among<int>({2, 4});
    config["hidden_act"] = dice.among<std::string>({"gelu", "gelu", "relu"});
    config["num_conv_pos_embeddings"] = dice.among<int>({8, 16, 31});
    config["num_conv_pos_embedding_groups"] = dice.among<int>({1, 2, 8});
    config["classifier_proj_size"] = dice.among<int>({16, 32, 256});
    config["mask_feature_prob"] = dice.among<double>({0, 0, 0.1});
    if (dice.between(0, 3) == 0) {
        config.update({{"conv_kernel", {6, 3, 3, 2, 2, 2, 2}}, {"conv_stride", {3, 2, 2, 2, 2, 2, 2}}});
    }

    drawEncoderAndHeads(config, dice);

    const std::int64_t batch = dice.between(1, 5);
    const auto longest = dice.among<std::int64_t>({24000, 48000, 96000});
    const std::int64_t shortest = longest / dice.among<std::int64_t>({1, 2, 8});
    std::string table = "path,label,speaker,arousal,rating,text\n";
    for (std::int64_t clip = 0; clip < batch + 4; ++clip) {
        const std::string name = std::to_string(clip) + ".wav";
        const auto samples = static_cast<std::size_t>(std::max<std::int64_t>(dice.between(shortest, longest), 5400));
        scratch.writeAudio(name, tone(440, samples, 16000, clip + 1));
        table += name + (clip % 2 == 0 ? ",a" : ",b") + (clip < 3 ? ",held," : ",own,") + std::to_string(clip) + ",";
        table += clip % 3 == 2 ? "," : std::to_string(clip % 4) + ",";
        table += QString("about as fast as speech ")
                     .repeated(9)
                     .toStdString()
                     .substr(0, samples / (seed % 2 == 0 ? 1200 : 2400)) +
                 "\n";
    }

    using Words = std::vector<std::string>;
    const std::string top = std::to_string(dice.between((layers + 1) / 2, layers));
    Experiment experiment{.data = {.sources = {scratch.write("clips.csv", table)}, .validation = {{"held"}}},
                          .model = {.source = scratch.write("config.json", config.dump())}};
    experiment.model.freeze = dice.among<Words>({{},
                                                 {},
                                                 {"cnn"},
                                                 {"cnn"},
                                                 {"cnn"},
                                                 {"cnn", "projection", "positional", "1"},
                                                 {"cnn", top},
                                                 {"positional"},
                                                 {"all"}});
    experiment.model.taps = dice.among<Words>({{top}, {top}, {"0", top}, {"all"}});
    experiment.model.dropout = dice.among<double>({0, 0.1});
    experiment.model.layerdrop = dice.among<double>({0, 0.2});
    experiment.model.timeMask = dice.among<double>({0, 0.05});

    experiment.train.batch = batch;
    experiment.train.epochs = dice.between(1, 2);
    experiment.train.precision =
        dice.among<Precision>({Precision::Fp32, Precision::Fp32, Precision::Bf16, Precision::Fp16});
    experiment.device = {.use = {"cpu"}, .threads = dice.between(1, 2)};
    experiment.memory.strategy = dice.among<Strategy>(
        {Strategy::Auto, Strategy::Auto, Strategy::Auto, Strategy::Auto, Strategy::Smallest, Strategy::Plain});
    if (dice.between(0, 7) == 0) {
        experiment.data.maxClipSeconds = 1.25;
    }
    drawTaskAndOptions(experiment, dice);
    drawFurtherHeads(experiment, layers, dice);
    if (Dice own(~seed); seed % 2 == 1) {
        drawOtherEncoder(config, experiment.model, own);
        scratch.write("config.json", config.dump());
    }
    experiment.data.label = experiment.task.kind == "classify" ? "label" : "";
    return experiment;
}

} // namespace headroom::test
