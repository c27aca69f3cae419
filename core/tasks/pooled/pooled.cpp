#include "tasks/pooled/pooled.h"

#include "base/text.h"
#include "models/config_reader.h"
#include "ops/onnx/onnx_ops.h"

#include <utility>

namespace headroom {
namespace {

std::int64_t projectorWidth(const ModelSpec& spec) {
    return spec.config->size("classifier_proj_size", 256);
}

PooledHead layOutPooled(TensorList& tensors, const ModelSpec& spec, const TaskSettings& task, std::int64_t outputs) {
    const auto linear = [&](const char* name, std::int64_t inputs, std::int64_t width) {
        return tensors.addLinear(name, headBlock, inputs, width, spec.initializerRange);
    };
    PooledHead head;
    std::int64_t width = spec.hidden;
    if (task.head == HeadForm::Projector) {
        width = projectorWidth(spec);
        head.projector = linear("projector", spec.hidden, width);
    }
    if (task.pooling == Pooling::Attention) { // It starts as the mean.
        head.attention.weight = tensors.add({"pooling.weight", {1, width}, headBlock});
    }
    width *= task.pooling == Pooling::Statistics ? 2 : 1;
    if (task.head == HeadForm::DenseTanh) {
        head.dense = tensors.addUniformLinear("classifier.dense", headBlock, width, spec.hidden);
        head.output = linear("classifier.out_proj", spec.hidden, outputs);
    } else {
        head.output = linear("classifier", width, outputs);
    }
    return head;
}

/// The head of a much copied notebook on emotion, pooled as the config says.
TaskSettings withDenseHead(TaskSettings task, const ModelSpec& spec) {
    task.head = HeadForm::DenseTanh;
    task.pooling = spec.config->choice("pooling_mode", {"mean", "max"}) == 0 ? Pooling::Mean : Pooling::Max;
    return task;
}

} // namespace

ProblemType problemTypeOf(const ModelSpec& spec) {
    return static_cast<ProblemType>(spec.config->choice(
        "problem_type", {"single_label_classification", "multi_label_classification", "regression"}));
}

void requireKnownNames(const Renames& labelMap, const std::vector<std::string>& own,
                       const std::vector<std::string>& known) {
    for (const auto& [from, to] : labelMap) {
        if (std::ranges::count(own, from) == 0) {
            refuse(R"(The label map has "{}", which the data lacks.{} It has: {}.)", from,
                   std::ranges::count(own, to) > 0 ? fmt::format(R"( The data's name comes first: "{}={}".)", to, from)
                                                   : suggestion(from, own),
                   listed(own, 40));
        }
        if (!to.empty() && std::ranges::count(known, to) == 0) {
            refuse(R"(The label map has "{}={}", and the model has no "{}".{} It has: {}.)", from, to, to,
                   suggestion(to, known), listed(known, 40));
        }
    }
}

void PooledTask::layOutHead(HeadLayout& head, TensorList& tensors, const ModelSpec& spec) const {
    head.dropout = head.task.headDropout.value_or(head.task.head == HeadForm::Projector ? 0 : spec.dropout.head);
    head.joining = info().answer == Answer::Class ? Joining::LogProbabilities : Joining::Mean;
    head.parts = layOutPooled(tensors, spec, head.task, std::ssize(head.labels));
}

OnnxRows PooledTask::onnxOutputs(const Network<OnnxOps>& network, const HeadLayout& head,
                                 const Flow<OnnxValue>& flow) const {
    return {pooledOutputs(network, head, flow.state), std::ssize(head.labels)};
}

std::string PooledTask::whyNoProbe(const TaskSettings& settings, const ModelSpec& spec, std::size_t outputs) const {
    const bool projects = settings.head == HeadForm::Projector;
    if (projects && settings.pooling == Pooling::Max) {
        return R"(The maximum of projected frames is no linear function. With task.head = "linear" it could be probed.)";
    }
    if (settings.head != HeadForm::Linear && std::cmp_greater(outputs, projects ? projectorWidth(spec) : spec.hidden)) {
        return R"(The head is narrower than its number of outputs. With task.head = "linear" it could be probed.)";
    }
    return {};
}

double PooledTask::startFrom(const LinearFit& fit, const HeadLayout& head, TensorList& tensors) const {
    // AdamW moves each weight by about its rate, and so an output by the rate times the sizes of what they multiply.
    const auto rateFor = [&](double sizes) { return fit.outputSpread / 100 / sizes; };
    const auto fill = [&](const Affine& layer, std::vector<float> weight, std::vector<float> bias) {
        tensors.setInitializer(layer.weight, {.each = std::move(weight)});
        tensors.setInitializer(layer.bias, {.each = std::move(bias)});
    };
    const auto& parts = head.partsAs<PooledHead>();
    if (head.task.head == HeadForm::Linear) {
        fill(parts.output, fit.slopes, fit.intercepts);
        return rateFor(fit.inputSize);
    }
    // The inner units carry the centred outputs in turn, and the last layer averages those of each. Before a tanh they
    // are so small that it hardly bends them.
    const bool projects = head.task.head == HeadForm::Projector;
    const Affine& inner = projects ? parts.projector : parts.dense;
    const auto gain = static_cast<float>(projects ? 1 : 0.05 / fit.outputSpread);
    const auto units = static_cast<std::size_t>(tensors[inner.weight].shape.front());
    const auto columns = static_cast<std::size_t>(tensors[parts.output.weight].shape.back());
    const std::size_t outputs = fit.intercepts.size();
    std::vector<float> weight;
    std::vector<float> bias;
    std::vector<float> averages(outputs * columns);
    for (std::size_t unit = 0; unit < units; ++unit) {
        const std::size_t output = unit % outputs;
        std::ranges::transform(fit.slopesOf(output), std::back_inserter(weight),
                               [gain](float slope) { return gain * slope; });
        bias.push_back(gain * (fit.intercepts[output] - fit.outputMeans[output]));
        const std::size_t copies = (units - output + outputs - 1) / outputs;
        averages[output * columns + unit] = 1 / (gain * static_cast<float>(copies));
    }
    fill(inner, std::move(weight), std::move(bias));
    fill(parts.output, std::move(averages), fit.outputMeans);
    return rateFor(fit.inputSize / gain + gain * fit.outputSpread * static_cast<double>(columns));
}

void PooledTask::readStoredSettings(TaskSettings& settings, const ModelSpec& spec) const {
    if (const ProblemType problem = problemTypeOf(spec);
        problem == ProblemType::Regression || (problem == ProblemType::SingleLabel && spec.labels.size() == 1)) {
        settings.kind = "regress";
    } else if (problem == ProblemType::MultiLabel) {
        settings.kind = "multilabel";
    }
    if (spec.config->classNames().find("ForSpeechClassification") != std::string::npos) {
        settings = withDenseHead(settings, spec);
    }
}

/// Scripts save that head under any class's name.
std::optional<TaskSettings> PooledTask::otherStoredSettings(const ModelPlan& model) const {
    const bool hasDense = std::ranges::any_of(model.weights.unusedHead, [&](const std::string& name) {
        return model.spec.architecture->canonicalName(name) == "classifier.dense.weight";
    });
    return hasDense && !model.files.config.contains("headroom")
               ? std::optional(withDenseHead(model.head().task, model.spec))
               : std::nullopt;
}

std::string PooledTask::whyNoClass(const ModelPlan& model) const {
    const TaskSettings& task = model.head().task;
    return task.head != HeadForm::Projector || task.pooling != Pooling::Mean
               ? "Transformers has only the projector head with mean pooling"
               : "";
}

std::vector<std::size_t> PooledTask::matchColumns(const Dataset& dataset, TaskSettings& task, const Renames& labelMap,
                                                  const std::vector<std::string>& known) {
    if (!task.targets.empty()) {
        return {};
    }
    requireKnownNames(labelMap, dataset.columns, known);
    std::vector<std::size_t> places;
    for (std::size_t place = 0; place < known.size(); ++place) {
        const auto mapped = std::ranges::find(labelMap, known[place], &Renames::value_type::second);
        const auto own = std::ranges::find(dataset.columns, columnKey(known[place]), columnKey);
        if (mapped != labelMap.end() || (own != dataset.columns.end() && !labelMap.contains(*own))) {
            task.targets.push_back(mapped == labelMap.end() ? *own : mapped->first);
            places.push_back(place);
        }
    }
    if (places.empty()) {
        refuse(R"(The model gives {}, and the data has no such column. It has: {}. Map one, as in "COLUMN={}".)",
               listed(known), listed(dataset.columns, 40), known.front());
    }
    return places;
}

void PooledTask::readNumbers(TargetReader& reader, std::string_view what, std::size_t leastColumns,
                             const std::function<void(Target&)>& then) {
    reader.chooseColumns(what, {"arousal", "activation", "valence", "dominance"}, leastColumns, limits::columns);
    Targets& targets = reader.targets;
    const bool asStored = std::ranges::is_permutation(targets.columns, reader.spec.labels, {}, columnKey, columnKey);
    targets.labels = asStored ? reader.spec.labels : targets.columns;
    reader.forEachClip([&](const Clip& clip, Target& target) {
        for (const std::string& column : targets.labels) {
            target.values.push_back(TargetReader::numberOf(clip, column));
        }
        if (then) {
            then(target);
        }
    });
}

} // namespace headroom
