#include "support/fixtures.h"

#include "base/random.h"
#include "experiment/keys.h"

#include <sndfile.h>

#include <cmath>
#include <fstream>
#include <numbers>
#include <sstream>

namespace headroom::test {

fs::path Scratch::write(const fs::path& name, std::string_view bytes) const {
    fs::path file = *this / name;
    fs::create_directories(file.parent_path());
    std::ofstream(file, std::ios::binary) << bytes;
    return file;
}

fs::path Scratch::writeAudio(const fs::path& name, const std::vector<float>& samples, int rate, int channels) const {
    fs::path file = write(name, "");
    const std::map<fs::path, int> formats{
        {".wav", SF_FORMAT_WAV | SF_FORMAT_FLOAT},    {".flac", SF_FORMAT_FLAC | SF_FORMAT_PCM_16},
        {".aiff", SF_FORMAT_AIFF | SF_FORMAT_PCM_24}, {".au", SF_FORMAT_AU | SF_FORMAT_ULAW},
        {".sph", SF_FORMAT_NIST | SF_FORMAT_PCM_16},  {".w64", SF_FORMAT_W64 | SF_FORMAT_PCM_32},
        {".rf64", SF_FORMAT_RF64 | SF_FORMAT_PCM_U8}, {".ogg", SF_FORMAT_OGG | SF_FORMAT_VORBIS},
        {".opus", SF_FORMAT_OGG | SF_FORMAT_OPUS},    {".mp3", SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III}};
    SF_INFO info{.samplerate = rate, .channels = channels, .format = formats.at(name.extension())};
    SNDFILE* sound = sf_open(file.c_str(), SFM_WRITE, &info);
    sf_write_float(sound, samples.data(), std::ssize(samples));
    sf_close(sound);
    return file;
}

std::string bytesOf(const fs::path& file) {
    std::ostringstream bytes;
    bytes << std::ifstream(fs::canonical(file), std::ios::binary).rdbuf(); // A file in /proc states no size.
    return std::move(bytes).str();
}

std::vector<float> tone(double hertz, std::size_t samples, int rate, std::uint64_t noiseSeed) {
    std::vector<float> wave(samples);
    for (std::size_t i = 0; i < samples; ++i) {
        const double noise = noiseSeed == 0 ? 0 : 0.2 * (RandomKey(noiseSeed).with(i).uniform() - 0.5);
        wave[i] =
            static_cast<float>(0.5 * std::sin(2 * std::numbers::pi * hertz * static_cast<double>(i) / rate) + noise);
    }
    return wave;
}

Json tinyConfig(const Json& changes) {
    Json config{{"model_type", "wav2vec2"},
                {"conv_dim", {8, 8, 8, 8, 8, 8, 8}},
                {"hidden_size", 16},
                {"num_hidden_layers", 3},
                {"num_attention_heads", 2},
                {"intermediate_size", 32},
                {"num_conv_pos_embeddings", 8},
                {"num_conv_pos_embedding_groups", 2},
                {"classifier_proj_size", 8},
                {"tdnn_dim", {8, 8, 12}},
                {"tdnn_kernel", {3, 2, 1}},
                {"tdnn_dilation", {1, 2, 1}},
                {"xvector_output_dim", 6},
                {"num_codevectors_per_group", 5},
                {"codevector_dim", 8},
                {"proj_codevector_dim", 6},
                {"num_negatives", 4},
                {"initializer_range", 0.2},
                {"feat_proj_dropout", 0.1},
                {"layerdrop", 0.2},
                {"mask_time_prob", 0.2},
                {"mask_time_length", 2},
                {"mask_feature_prob", 0.1},
                {"mask_feature_length", 2}};
    config.update(changes);
    return config;
}

Experiment toneExperiment(const Scratch& scratch, const Json& configChanges) {
    std::string table = "path,pitch,speaker\n";
    for (std::size_t clip = 0; clip < 24; ++clip) {
        const std::string name = "audio/" + std::to_string(clip) + ".wav";
        const bool high = clip % 2 == 1;
        scratch.writeAudio(name, tone(high ? 3000 : 300, 3000 + clip * 5 % 12 * 900, 16000, clip + 1));
        table += name + (high ? ",high,s" : ",low,s") + std::to_string(clip / 6 + 1) + "\n";
    }
    return {.data = {.sources = {scratch.write("clips.csv", table)}, .validation = {{"s3"}}, .test = {{"s4"}}},
            .model = {.source = scratch.write("model/config.json", tinyConfig(configChanges).dump()), .freeze = {}},
            .train = {.batch = 5, .epochs = 3, .learningRate = 5e-3, .precision = Precision::Fp32},
            .device = {.use = {"cpu"}, .threads = 1}};
}

Experiment taskExperiment(const Scratch& scratch, const std::string& kind, const Json& configChanges) {
    Experiment experiment = toneExperiment(scratch, configChanges);
    std::string table = kind == "multilabel" ? "path,pitch,speaker,arousal,valence,text,tags\n"
                                             : "path,pitch,speaker,arousal,valence,text\n";
    for (int clip = 0; clip < 24; ++clip) {
        table += "audio/" + std::to_string(clip) + (clip % 2 == 1 ? ".wav,high,s" : ".wav,low,s") +
                 std::to_string(clip / 6 + 1) + (clip % 2 == 1 ? ",4.5,1,Hi!" : ",2,3,lo oo");
        if (kind == "multilabel") {
            table.append(clip % 2 == 1 ? ",high" : ",low").append(clip % 3 == 0 ? ";third" : "");
        }
        table += "\n";
    }
    scratch.write("clips.csv", table);
    experiment.data.label = kind == "classify" ? "pitch" : "";
    if (kind == "speaker") {
        experiment.data.validation = {{"s3", "s4"}};
        experiment.data.test = {};
    }
    setKey(experiment, "task.kind", kind);
    return experiment;
}

Experiment headsExperiment(const Scratch& scratch, const Json& configChanges) {
    Experiment experiment = toneExperiment(scratch, configChanges);
    std::string table = "path,pitch,speaker,arousal,voice,text\n";
    for (int clip = 0; clip < 24; ++clip) {
        const bool high = clip % 2 == 1;
        const auto cell = [&](bool isMissing, const char* ofHigh, const char* ofLow) {
            return std::string(",") + (isMissing ? (clip < 12 ? "" : "NA") : (high ? ofHigh : ofLow));
        };
        table += "audio/" + std::to_string(clip) + ".wav" + cell(clip % 6 == 1, "high", "low") + ",s" +
                 std::to_string(clip / 6 + 1) + cell(clip % 3 == 0, "4.5", "2") + cell(clip % 6 > 3, "thin", "deep") +
                 cell(clip % 4 > 1, "hi", "lo o") + "\n";
    }
    scratch.write("clips.csv", table);
    experiment.data.label = "pitch";
    experiment.task.name = "pitch";
    experiment.model.taps = {"2"};
    setKey(experiment, "heads", Json::parse(R"({"arousal": {"kind": "regress", "taps": [0, 3], "weight": 0.5},
                                                "voice": {"taps": 1, "head": "linear"}})"));
    return experiment;
}

fs::path repeatedClipTable(const Scratch& scratch, int clips) {
    scratch.writeAudio("audio/other.wav", tone(300, 3000, 16000, 99));
    std::string table = "path,pitch,speaker\n";
    for (int i = 0; i < clips; ++i) {
        table += "audio/other.wav,low,other\n";
    }
    return scratch.write("test.csv", table);
}

Job prepareJob(const Experiment& experiment) {
    Job job = describeJob(experiment);
    attachWeights(job);
    return job;
}

fs::path sharedData(const fs::path& name) {
    return fs::path(HEADROOM_SOURCE_DIR).parent_path() / "shared" / "data" / name;
}

} // namespace headroom::test
