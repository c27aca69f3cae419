#include "engine/train/checkpoint_tensors.h"

namespace headroom {

NamedTensors keptPartOf(Learner& learner, TensorId id, Kept what) {
    if (what == Kept::Moments) {
        return learner.optimizer().stateOf(id);
    }
    const at::Tensor weight = learner.parameters()[id];
    return weight.defined() ? NamedTensors{{learner.parameters().specOf(id).name, weight}} : NamedTensors();
}

std::vector<std::pair<std::string, Shape>> keptShapesOf(const ModelPlan& model, TensorId id, Kept what) {
    const TensorSpec& tensor = model.tensors[id];
    if (model.trains(tensor) == (what == Kept::Frozen)) {
        return {};
    }
    return what == Kept::Moments ? optimizerStateOf(tensor) : std::vector{std::pair(tensor.name, tensor.shape)};
}

void writeKept(const fs::path& file, const ModelPlan& model, Kept what,
               const std::function<NamedTensors(TensorId)>& fetch) {
    std::vector<std::pair<std::string, Shape>> shapes;
    std::vector<TensorId> ids;
    for (TensorId id = 0; id < model.tensors.nextId(); ++id) {
        if (const auto own = keptShapesOf(model, id, what); !own.empty()) {
            shapes.insert(shapes.end(), own.begin(), own.end());
            ids.push_back(id);
        }
    }
    TensorWriter writer(file, shapes);
    for (const TensorId id : ids) {
        writer.add(fetch(id));
    }
    writer.commit();
}

} // namespace headroom
