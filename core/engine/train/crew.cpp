#include "engine/train/crew.h"

#include "runs/run_folder.h"

namespace headroom {

NamedTensors keptPartOf(Learner& learner, TensorId id, Kept what) {
    if (what == Kept::Moments) {
        return learner.optimizer().stateOf(id);
    }
    const at::Tensor weight = learner.parameters()[id];
    return weight.defined() ? NamedTensors{{learner.parameters().specOf(id).name, weight}} : NamedTensors();
}

void restoreOptimizer(Learner& learner, const fs::path& checkpoint) {
    if (!checkpoint.empty()) {
        readTensorsInto(learner.optimizer().state(), checkpoint / RunFolder::optimizerName);
    }
}

void Crew::load(const Monitor& monitor, const fs::path& checkpoint) {
    executor_.load(monitor, [&](Learner& learner) { restoreOptimizer(learner, checkpoint); });
}

bool Crew::canSave() {
    return executor_.learner() != nullptr && executor_.learner()->optimizer().isIntact();
}

std::vector<std::pair<std::string, Shape>> Crew::shapesOf(TensorId id, Kept what) const {
    const TensorSpec& tensor = job_.model.tensors[id];
    if (job_.model.trains(tensor) == (what == Kept::Frozen)) {
        return {};
    }
    return what == Kept::Moments ? AdamW::stateShapesOf(tensor) : std::vector{std::pair(tensor.name, tensor.shape)};
}

void Crew::write(const fs::path& file, Kept what) {
    std::vector<std::pair<std::string, Shape>> shapes;
    std::vector<TensorId> ids;
    for (TensorId id = 0; id < std::ssize(job_.model.tensors.all()); ++id) {
        if (const auto own = shapesOf(id, what); !own.empty()) {
            shapes.insert(shapes.end(), own.begin(), own.end());
            ids.push_back(id);
        }
    }
    TensorWriter writer(file, shapes);
    for (const TensorId id : ids) {
        writer.add(fetch(id, what));
    }
    writer.commit();
}

void Crew::readWeights(const fs::path& file) {
    readTensorsInto(executor_.learner()->parameters().named(true), file);
}

} // namespace headroom
