#include "tasks/task.h"

#include "tasks/prediction.h"

#include "base/format.h"
#include "onnx/graph.h"

namespace headroom {

std::size_t Task::likelyLabels(const TaskSettings& settings, LabelCounts counts) const {
    const std::size_t count = settings.readsClasses() ? counts.classes : settings.targets.size();
    return std::max<std::size_t>(count > 0 ? count : counts.stored, info_.answer == Answer::Numbers ? 1 : 2);
}

void Task::interpret(Prediction& prediction, std::span<const float> outputs, const ModelPlan& model,
                     const Prediction& /*first*/) const {
    for (std::size_t id = 0; const double output : outputs) {
        prediction.scores.emplace_back(model.head().labels.at(id++), output);
    }
}

OnnxRows Task::onnxOutputs(const Network<OnnxOps>& /*network*/, const HeadLayout& /*head*/,
                           const Flow<OnnxValue>& /*flow*/) const {
    refuse("The head of the task {} has no form in ONNX. Export it for Transformers.", info_.name);
}

void Task::describeLabels(ModelFiles& files, const ModelPlan& model) const {
    files.vocabulary = files.tokenizer = nullptr;
    // Built as lists of pairs, since an ordered object looks through all its keys for each new one.
    Json::object_t names;
    Json::object_t ids;
    for (const std::string& label : model.head().labels) {
        names.emplace_back(std::to_string(ids.size()), label);
        ids.emplace_back(label, ids.size());
    }
    if (info_.answer != Answer::None) {
        files.config["id2label"] = names;
        files.config["label2id"] = ids;
    }
}

const Task& taskNamed(const std::string& name) {
    return **std::ranges::find(tasks(), taskInfo(name).name,
                               [](const Task* task) -> const std::string& { return task->info().name; });
}

} // namespace headroom
