#include "plan/model_plan.h"

namespace headroom {

std::int64_t ModelPlan::weightCount(bool trained) const {
    std::int64_t count = 0;
    for (const TensorSpec& tensor : tensors.all()) {
        count += selection.trains(tensor.block) == trained ? elementCount(tensor.shape) : 0;
    }
    return count;
}

bool ModelPlan::hasStoredHead() const {
    return head && weights.stored[static_cast<std::size_t>(head->classifier.weight)];
}

std::optional<Block> ModelPlan::cacheablePrefix() const {
    const Block last =
        std::min(selection.firstLearningBlock() - 1, spec.augments() ? projectionBlock : selection.topBlock());
    return last < cnnBlock ? std::nullopt : std::optional(last);
}

std::vector<std::int64_t> ModelPlan::prefixWidths(Block last) const {
    std::vector<std::int64_t> widths;
    for (const int tap : selection.taps) {
        if (layerBlock(tap) < last) {
            widths.push_back(spec.hidden);
        }
    }
    widths.push_back(last == cnnBlock ? spec.convs.back().channels : spec.hidden);
    return widths;
}

ModelPlan planEncoder(const ModelSpec& spec, const Selection& selection) {
    ModelPlan plan{spec, selection};
    plan.encoder = layOutEncoder(plan.tensors, spec, selection.topTap());
    useCheckpoint(plan, {}, false);
    return plan;
}

void addClassifier(ModelPlan& plan, Pooling pooling, std::vector<std::string> labels) {
    plan.head = layOutClassifier(plan.tensors, plan.spec, plan.selection.taps.size(), pooling, std::move(labels));
    useCheckpoint(plan, plan.files, false);
}

void useCheckpoint(ModelPlan& plan, const ModelFiles& files, bool sameHead) {
    plan.files = files;
    plan.weights = matchWeights(plan.tensors, files.weights, sameHead);
    if (!files.weights.empty() && files.preprocessor.empty()) {
        plan.weights.notices.push_back(
            {"The model has no preprocessor_config.json, so audio is taken at 16 kHz and normalised. If the model "
             "expects otherwise, put that file beside its config.",
             true});
    }
}

std::int64_t stateBytes(std::int64_t weights, bool trains) {
    return weights * static_cast<std::int64_t>(sizeof(float)) * (trains ? 4 : 1);
}

} // namespace headroom
