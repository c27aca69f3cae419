#pragma once

#include "base/bytes.h"
#include "base/random.h"
#include "experiment/keys.h"
#include "hub/safetensors.h"
#include "support/fixtures.h"

namespace headroom::test {

/// A model's folder, with seeded weights that stand for pretrained ones.
inline fs::path writeTinyModel(const Scratch& scratch, const fs::path& name, const Json& config = tinyConfig()) {
    const ModelSpec spec = readModelSpec({name.string(), config});
    const ModelPlan plan = planEncoder(spec, selectBlocks({}, spec));
    std::vector<std::pair<std::string, Shape>> shapes;
    std::vector<float> values;
    for (const TensorSpec& tensor : plan.tensors.all()) {
        shapes.emplace_back(tensor.name, tensor.shape);
        const bool isConstant = tensor.initializer.kind == Initializer::Kind::Constant;
        for (std::int64_t place = 0; place < elementCount(tensor.shape); ++place) {
            const double drawn = 0.7 * (RandomKey(values.size()).uniform() - 0.5);
            values.push_back(static_cast<float>(isConstant ? tensor.initializer.value : drawn));
        }
    }
    scratch.write(name / "model.safetensors", safetensorsHeader(shapes).append(asBytes(values)));
    scratch.write(name / "preprocessor_config.json", R"({"do_normalize": true, "sampling_rate": 16000})");
    return scratch.write(name / "config.json", config.dump()).parent_path();
}

/// 72 clips of three near pitches by six speakers, on which a probe of a tiny model is good and not perfect. The
/// columns are pitch, height and tags. Speaker s5 is for validation and s6 for the test, and all else has its default.
inline Experiment pitchExperiment(const Scratch& scratch, const std::string& kind = "classify") {
    std::string table = "path,pitch,speaker,height,tags\n";
    for (std::size_t clip = 0; clip < 72; ++clip) {
        const std::string pitch = std::array{"low", "middle", "high"}.at(clip % 3);
        const std::string name = "audio/" + pitch + "/" + std::to_string(clip) + ".wav";
        const double height = static_cast<double>(clip % 3) + 1.2 * RandomKey(clip).uniform();
        scratch.writeAudio(name, tone(610 + 500 * height, 3000 + clip % 7 * 400, 16000, clip + 1));
        table.append(name).append(",").append(pitch).append(",s").append(std::to_string(clip / 12 + 1)).append(",");
        table.append(std::to_string(40 + 10 * height))
            .append(",")
            .append(pitch)
            .append(height > 1.6 ? ";bright\n" : "\n");
    }
    Experiment experiment{
        .data = {.sources = {scratch.write("clips.csv", table)}, .validation = {{"s5"}}, .test = {{"s6"}}},
        .model = {.source = writeTinyModel(scratch, "model")},
        .train = {.precision = Precision::Fp32},
        .device = {.use = {"cpu"}, .threads = 1}};
    setKey(experiment, "task.kind", kind);
    setKey(experiment, kind == "classify" ? "data.label" : "task.targets",
           kind == "classify" ? "pitch" : (kind == "regress" ? "height" : "tags"));
    return experiment;
}

} // namespace headroom::test
