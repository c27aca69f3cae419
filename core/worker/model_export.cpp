#include "worker/jobs.h"

#include "analysis/calibration.h"
#include "base/bytes.h"
#include "base/format.h"
#include "engine/engine.h"
#include "hub/safetensors.h"
#include "runs/stored_model.h"
#include "setup/built_in.h"
#include "tasks/task.h"
#include "worker/export_folder.h"

namespace headroom {
namespace {

/// Empty where one of Transformers' classes gives the same outputs.
std::string whyNoClass(const ModelPlan& model) {
    if (model.heads.size() > 1) {
        return "Transformers has no class with several heads";
    }
    const Task& task = taskOf(model);
    const EncoderFamily& family = model.spec.family;
    if (task.info().classEnding.empty() || std::ranges::count(family.lacksClasses, task.info().classEnding) > 0) {
        return fmt::format("Transformers has no such head for {}", family.title);
    }
    if (model.spec.frontEnd.mostFrames > 0 && !model.spec.padsToWindow()) {
        return "Transformers pads each clip to the model's window, and this model learned from clips at their own "
               "length";
    }
    if (std::string why = task.whyNoClass(model); !why.empty()) {
        return why;
    }
    return model.selection.taps.size() > 1 && model.spec.preNorm
               ? "Transformers' versions differ in whether a sum of pre-norm layers has the final norm"
               : "";
}

/// With the mask vector wherever Transformers will look for one.
ModelPlan planExport(const ModelFiles& files) {
    const ModelPlan trained = planTrainedModel(files);
    ModelSpec spec = trained.spec;
    spec.timeMask = readModelSpec(files).timeMask;
    spec.layers = trained.selection.topTap();
    spec.keepsMaskVector = spec.augments() || spec.family.alwaysHasMaskVector;
    ModelPlan model = planEncoder(spec, trained.selection);
    for (const HeadLayout& head : trained.heads) {
        addHead(model, head.task, head.labels, head.taps);
    }
    useCheckpoint(model, files);
    return model;
}

/// Transformers looks for a count beside each batch norm's statistics. Returns how many it has added.
std::size_t addBatchCounters(std::vector<std::pair<std::string, Shape>>& shapes) {
    const std::size_t tensors = shapes.size();
    for (std::size_t place = 0; place < tensors; ++place) {
        if (const std::string name = shapes[place].first; name.ends_with(".running_var")) {
            shapes.emplace_back(name.substr(0, name.rfind('.')) + ".num_batches_tracked", Shape());
        }
    }
    return shapes.size() - tensors;
}

class Exporter {
public:
    Exporter(const std::string& source, const std::string& language, const Monitor& monitor)
        : monitor_(monitor), model_(planExport(locateExported(source, language, monitor))),
          whyApart_(model_.hasHead() ? whyNoClass(model_) : ""), isWhole_(model_.hasHead() && whyApart_.empty()) {
        className_ = model_.spec.family.classFor(isWhole_ ? taskOf(model_).info().classEnding : "Model");
        temperatures_ = temperaturesOf(source, model_, model_.weights.notices);
    }

    [[nodiscard]] const ModelPlan& model() const { return model_; }

    [[nodiscard]] ModelExport writeTo(const fs::path& folder) const {
        writeSmallFiles(folder);
        writeWeights(folder / ModelFiles::weightsName, false);
        if (!whyApart_.empty()) {
            writeWeights(folder / ModelFiles::headName, true);
            writeAtomically(folder / "head.py", built_in::headScript);
        }
        return {.className = className_, .whyApart = whyApart_, .notices = model_.weights.notices};
    }

private:
    [[nodiscard]] bool sumsLayers() const { return isWhole_ && model_.selection.taps.size() > 1; }

    /// What head.py needs: their taps as numbers, and the norm that a head reads its top tap through. Tags have their
    /// thresholds.
    void describeFurtherHeads(Json& own) const {
        for (const HeadLayout& head : std::span(model_.heads).subspan(1)) {
            own["heads"][head.task.name]["taps"] = head.taps;
        }
        if (!model_.spec.stored.furtherThresholds.empty()) {
            own[furtherThresholdsEntry] = model_.spec.stored.furtherThresholds;
        }
        if (model_.heads.size() > 1 && model_.spec.preNorm) {
            const std::string name =
                model_.tensors[model_.encoder.finalNorm.weight].name.substr(model_.spec.family.prefix.size());
            own[finalNormEntry] = name.substr(0, name.rfind('.'));
        }
    }

    void writeSmallFiles(const fs::path& folder) const {
        Experiment trainedWith;
        trainedWith.data.maxClipSeconds = model_.spec.stored.maxClipSeconds;
        ModelFiles files = describeModel(model_, trainedWith);
        Json& config = files.config;
        config.update({{"architectures", {className_}},
                       {"num_hidden_layers", model_.spec.layers},
                       {"use_weighted_layer_sum", sumsLayers()}});
        if (model_.hasHead()) {
            Json& own = config["headroom"];
            own.update({{"class", className_}, {"model.taps", model_.head().taps}});
            describeFurtherHeads(own);
            if (isWhole_) { // The config says these in Transformers' terms, which may be edited there.
                own.erase("model.taps");
                own.erase("task.kind");
            }
            taskOf(model_).describeExport(config, model_);
        } else {
            files.vocabulary = files.tokenizer = nullptr;
        }
        if (!temperatures_.empty()) {
            config[temperaturesEntry] = temperatures_;
        }
        writeDescription(files, folder);
    }

    /// Transformers weighs every layer, so those that are not tapped get a weight that its softmax makes zero.
    [[nodiscard]] std::vector<float> spreadOverLayers(const std::vector<float>& weights) const {
        std::vector<float> all(static_cast<std::size_t>(model_.spec.layers) + 1, -1e4F);
        for (std::size_t i = 0; const int tap : model_.selection.taps) {
            all[static_cast<std::size_t>(tap)] = weights[i++];
        }
        return all;
    }

    void writeWeights(const fs::path& file, bool ofHead) const {
        const TensorId spread = sumsLayers() ? model_.head().tapWeights : noTensor;
        std::vector<TensorId> ids;
        std::vector<std::pair<std::string, Shape>> shapes;
        for (TensorId id = 0; id < std::ssize(model_.tensors.all()); ++id) {
            if (const TensorSpec& tensor = model_.tensors[id]; isWhole_ || tensor.isOfHead() == ofHead) {
                ids.push_back(id);
                shapes.emplace_back(tensor.name.substr(isWhole_ || ofHead ? 0 : model_.spec.family.prefix.size()),
                                    id == spread ? Shape{model_.spec.layers + 1} : tensor.shape);
            }
        }
        const std::vector<float> counters(addBatchCounters(shapes));
        AtomicFile output(file);
        output.write(safetensorsHeader(shapes));
        for (Progress progress{"Exporting", 0, std::ssize(ids)}; const TensorId id : ids) {
            monitor_.report(progress);
            std::vector<float> values = engine::readWeight(model_, id);
            if (id == spread) {
                values = spreadOverLayers(values);
            }
            output.write(asBytes(values));
            ++progress.done;
        }
        output.write(asBytes(counters));
        output.commit();
    }

    const Monitor& monitor_;
    ModelPlan model_;
    std::string whyApart_;
    bool isWhole_;
    std::string className_;
    Temperatures temperatures_;
};

} // namespace

ModelExport exportModel(const std::string& source, const fs::path& folder, const Monitor& monitor,
                        const std::string& language) {
    const ExportFolder target(folder);
    const Exporter exporter(source, language, monitor);
    return target.fill(exporter.model(), source, [&](const fs::path& aside) { return exporter.writeTo(aside); });
}

} // namespace headroom
