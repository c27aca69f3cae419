#include "worker/jobs.h"

#include "analysis/calibration.h"
#include "base/format.h"
#include "base/text.h"
#include "batches/crops.h"
#include "engine/engine.h"
#include "onnx/model_file.h"
#include "runs/stored_model.h"
#include "tasks/onnx_model.h"
#include "tasks/several_heads.h"
#include "worker/export_folder.h"

namespace headroom {
namespace {

/// All that turns a row of logits into a transcript.
Json describeDecoding(const ModelSpec& spec) {
    const TokenizerSpec& tokenizer = spec.tokenizer;
    return {{"blank", spec.blank},
            {"word_delimiter", tokenizer.wordDelimiter},
            {"space", tokenizer.phonemes ? "" : tokenizer.space},
            {"separator", tokenizer.phonemes ? " " : ""},
            {"lower_case", tokenizer.lowerCase}};
}

/// `model` has only that head.
Json describeOnnxHead(const ModelPlan& model) {
    const HeadLayout& head = model.head();
    const Answer answer = head.task.answer();
    Json about{{"head", head.task.name}, {"task", head.task.kind}};
    if (answer != Answer::Embedding) {
        about["labels"] = head.labels;
    }
    if (answer == Answer::Tags) {
        for (const std::string& tag : head.labels) {
            about["thresholds"].push_back(thresholdOf(model.spec.stored.thresholds, tag));
        }
    } else if (answer == Answer::Text) {
        about.update(describeDecoding(model.spec));
    }
    return about;
}

Json describeOnnxOutputs(const ModelPlan& model, const std::vector<OnnxOutput>& outputs,
                         const Temperatures& temperatures) {
    const ModelSpec& spec = model.spec;
    Json all;
    for (std::size_t place = 0; place < outputs.size(); ++place) {
        const OnnxOutput& output = outputs[place];
        Json about = output.isHidden ? Json{{"task", "features"}} : describeOnnxHead(modelOfHead(model, place));
        if (output.byFrame) {
            about["frame_samples"] = output.isHidden ? spec.framing().hop : samplesPerOutputFrame(spec);
        }
        if (const auto own = temperatures.find(about.value("head", "")); own != temperatures.end()) {
            about["temperature"] = own->second;
        }
        all[output.name] = about;
    }
    return all;
}

/// A user who expects logits must learn why there are none.
std::optional<Notice> noteOfNoHead(const ModelPlan& model) {
    if (model.hasHead() && !model.head().isSelfSupervised) {
        return std::nullopt;
    }
    const std::string& why = model.spec.stored.whyNoTokens;
    return Notice{fmt::format("{}The model has no head that predicts, so the output is the hidden states of layer {}.",
                              why.empty() ? "" : why + " ", model.selection.topTap()),
                  !why.empty() || !model.weights.unusedHead.empty()};
}

} // namespace

ModelExport exportOnnx(const ExportRequest& request, const Monitor& monitor) {
    const ExportFolder folder(request.folder);
    ModelPlan model = planTrainedModel(locateExported(request.source, request.language, monitor));
    if (std::ranges::all_of(model.heads, &HeadLayout::isSelfSupervised)) { // `features` neither trims nor crops.
        model.spec.trimDecibels = model.spec.stored.maxClipSeconds = std::nullopt;
    }
    const ModelSpec& spec = model.spec;
    const WindowRule windows = windowRuleFor(request.maxClipSeconds, spec);
    OnnxGraph graph;
    const std::vector<OnnxOutput> outputs = addOnnxModel(graph, model, windows);
    const Temperatures temperatures = temperaturesOf(request.source, model, model.weights.notices);
    const OnnxModelFile file{
        .description =
            fmt::format("{} {}. The input is raw mono audio at {} Hz, and the metadata explains the outputs.",
                        spec.family.title, model.hasHead() ? taskOf(model).info().purpose : "encoder", spec.sampleRate),
        .metadata = {{"model_type", std::string(spec.family.modelType)},
                     {"sample_rate", std::to_string(spec.sampleRate)},
                     {"min_samples", std::to_string(spec.audioFormat().window.samples)},
                     {"whole_samples", std::to_string(std::max(windows.wholeSamples, windows.mostSamples))},
                     {"window_samples", std::to_string(windows.mostSamples)},
                     {"outputs", dumpJson(describeOnnxOutputs(model, outputs, temperatures))}},
        .mostBytes = request.externalData ? 0 : mostOnnxFileBytes};
    return folder.fill(model, request.source, [&](const fs::path& aside) {
        file.write(
            aside / ModelExport::onnxName, graph, [&](TensorId id) { return engine::readWeight(model, id); }, monitor);
        ModelExport exported{.notices = model.weights.notices, .format = ExportFormat::Onnx};
        std::ranges::transform(outputs, std::back_inserter(exported.outputs), &OnnxOutput::name);
        if (const auto note = noteOfNoHead(model)) {
            exported.notices.push_back(*note);
        }
        return exported;
    });
}

} // namespace headroom
