#include "tasks/model_head.h"

#include "experiment/keys.h"
#include "experiment/values.h"
#include "models/config_reader.h"
#include "models/output_adapter.h"
#include "tasks/task.h"

namespace headroom {
namespace {

/// The task is in a Transformers model's class, and in the "headroom" object of a run or an export.
StoredHead storedHeadOf(const ModelSpec& spec, const std::filesystem::path& origin) {
    const ConfigReader& config = *spec.config;
    const std::string classes = config.classNames();
    Experiment trained;
    const auto task = std::ranges::find_if(tasks(), [&](const Task* own) {
        return !own->info().classEnding.empty() && classes.find(own->info().classEnding) != std::string::npos;
    });
    trained.task.kind = task == tasks().end() ? trained.task.kind : (*task)->info().name;
    taskOf(trained.task).readStoredSettings(trained.task, spec);
    const std::string stated = trained.task.kind;
    // Transformers keeps the object when an export is saved again as another class, of which it says nothing.
    const Json own = config.get("headroom", Json::object(), [&](const Json& value) {
        const bool applies = value.is_object() &&
                             (!value.contains("class") || classes.find(dumpJson(value["class"])) != std::string::npos);
        return applies ? value : Json::object();
    });
    checkFormatVersion(own.value("format_version", Json(storedHeadVersion)), storedHeadVersion, origin);
    for (const auto& item : own.items()) {
        if (std::ranges::count(
                std::array{"format_version", "class", furtherLabelsEntry, furtherThresholdsEntry, finalNormEntry},
                item.key()) == 0) {
            config.get("headroom", {}, [&](const Json&) { setKey(trained, item.key(), item.value()); });
        }
    }
    // Exports of multi-label models once named the task of the head's form, and only problem_type told them apart.
    if (trained.task.kind == TaskSettings().kind && stated == "multilabel") {
        trained.task.kind = stated;
    }
    const ModelSettings& model = trained.model;
    StoredHead stored{trained.task, model.taps, trained.data.maxClipSeconds,
                      model.lora.empty() ? 0 : model.loraAlpha / static_cast<double>(model.loraRank)};
    stored.wasPadded = model.padToWindow;
    stored.trimDecibels = trained.data.trimDecibels;
    stored.further = trained.heads;
    for (const HeadSettings& head : stored.further) {
        const Json all = own.value(furtherLabelsEntry, Json());
        const Json labels = all.is_object() ? all.value(head.name(), Json()) : Json();
        if (!labels.is_array() || labels.empty() || !std::ranges::all_of(labels, &Json::is_string)) {
            refuse(R"({}: headroom.{} has no list for the head "{}". Restore the file from a copy.)", origin,
                   furtherLabelsEntry, head.name());
        }
        labels.get_to(stored.furtherLabels[head.name()]);
    }
    const Json thresholds = own.value(furtherThresholdsEntry, Json::object());
    for (const auto& head : thresholds.items()) {
        for (const auto& tag : head.value().items()) {
            config.get("headroom", {}, [&](const Json&) {
                stored.furtherThresholds[head.key()][tag.key()] = values::number(tag.value(), 0, 1);
            });
        }
    }
    return stored;
}

} // namespace

ModelSpec readModelSpec(const ModelFiles& files) {
    ModelSpec spec = readEncoderSpec(files);
    spec.stored = storedHeadOf(spec, files.origin);
    taskOf(spec.stored.task).readStoredHead(spec, files);
    return spec;
}

LabelsByHead labelsByHead(const ModelPlan& model) {
    LabelsByHead labels;
    for (const HeadLayout& head : std::span(model.heads).subspan(1)) {
        labels[head.task.name] = head.labels;
    }
    return labels;
}

ModelSpec withOverrides(ModelSpec spec, const ModelSettings& settings, const TaskSettings& task) {
    if (const auto rate = settings.dropout) {
        spec.dropout = {*rate, *rate, *rate, *rate, rate};
    }
    spec.layerdrop = settings.layerdrop.value_or(spec.layerdrop);
    spec.timeMask.probability = settings.timeMask.value_or(spec.timeMask.probability);
    spec.randomWhenFrozen = settings.frozenDropout;
    spec.lora = {settings.loraRank, settings.loraAlpha / static_cast<double>(settings.loraRank), settings.loraTargets};
    spec.leastFrames = 1;
    if (task.kind != spec.stored.task.kind) {
        spec.stored.taps.clear();
    }
    taskOf(task).adaptSpec(spec);
    const bool pads = settings.padToWindow.value_or(spec.stored.wasPadded.value_or(false));
    spec.frontEnd.framing.paddedFrames = pads ? spec.frontEnd.mostFrames : 0;
    chooseOutputAdapter(spec, task.answer() == Answer::Text ? settings.outputAdapter : false);
    return spec;
}

void addHead(ModelPlan& plan, const TaskSettings& task, std::vector<std::string> labels, const std::set<int>& taps) {
    if (!plan.hasHead() && labels != plan.spec.labels) {
        plan.spec.tokenizer = {};
    }
    const TensorId first = plan.tensors.nextId();
    HeadLayout head{.task = task,
                    .labels = std::move(labels),
                    .taps = taps.empty() ? plan.selection.taps : taps,
                    .firstTensor = first,
                    .firstBoundToLabels = first};
    if (const std::int64_t count = std::ssize(head.taps); count > 1) {
        head.tapWeights = plan.tensors.add(
            {"layer_weights", {count}, headBlock, {Initializer::Kind::Constant, 1.0 / static_cast<double>(count)}});
    }
    taskOf(task).layOutHead(head, plan.tensors, plan.spec);
    if (plan.hasHead()) {
        plan.tensors.prefixNames(first, fmt::format("{}{}.", furtherHeadsPrefix, task.name));
    }
    head.endTensor = plan.tensors.nextId();
    plan.heads.push_back(std::move(head));
    useCheckpoint(plan, plan.files);
}

std::string describeUnusedHead(const ModelSpec& spec, const TaskSettings& task) {
    return spec.stored.task.answer() == Answer::Text && task.answer() != Answer::Text
               ? "The model is a speech recogniser. Its output layer is left out, since character logits are not "
                 "features."
               : "";
}

} // namespace headroom
