#include "engine/train/checkpoint_tensors.h"

namespace headroom {

NamedTensors checkpointTensorsOf(Learner& learner, TensorId id, CheckpointPart what) {
    if (what == CheckpointPart::OptimizerState) {
        return learner.optimizer().stateOf(id);
    }
    const at::Tensor weight = learner.parameters().atHome(id);
    return weight.defined() ? NamedTensors{{learner.parameters().specOf(id).name, weight}} : NamedTensors();
}

std::vector<std::pair<std::string, Shape>> checkpointShapesOf(const ModelPlan& model, TensorId id,
                                                              CheckpointPart what) {
    const TensorSpec& tensor = model.tensors[id];
    if (model.trains(tensor) == (what == CheckpointPart::Frozen)) {
        return {};
    }
    return what == CheckpointPart::OptimizerState ? optimizerStateOf(tensor)
                                                  : std::vector{std::pair(tensor.name, tensor.shape)};
}

std::string writeCheckpointPart(const fs::path& file, const ModelPlan& model, CheckpointPart what,
                                const std::function<NamedTensors(TensorId)>& fetch) {
    std::vector<std::pair<std::string, Shape>> shapes;
    std::vector<TensorId> ids;
    for (TensorId id = 0; id < model.tensors.nextId(); ++id) {
        if (const auto own = checkpointShapesOf(model, id, what); !own.empty()) {
            shapes.insert(shapes.end(), own.begin(), own.end());
            ids.push_back(id);
        }
    }
    TensorWriter writer(file, shapes);
    for (const TensorId id : ids) {
        writer.add(fetch(id));
    }
    return writer.commit();
}

} // namespace headroom
