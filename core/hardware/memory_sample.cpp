#include "hardware/memory_sample.h"

#include <algorithm>
#include <numeric>

namespace headroom {

std::string_view phaseName(Phase phase) {
    constexpr std::array<std::string_view, allPhases.size()> names{"load",      "forward",    "backward",
                                                                   "optimizer", "evaluation", "saving"};
    return names[static_cast<std::size_t>(phase)];
}

const TensorKindText& textOf(TensorKind kind) {
    static constexpr std::array<TensorKindText, allTensorKinds.size()> texts{{
        {"weights", "Weights", "The model, frozen or not."},
        {"gradients", "Gradients", "One for each trainable parameter."},
        {"optimizer", "Optimizer", "AdamW's two moments for each trainable parameter."},
        {"activations", "Activations", "What a forward pass has made and not yet freed."},
        {"workspace", "Workspace",
         "Temporary buffers of libraries, the backward pass and the optimizer step, and gradients of activations."},
        {"left_over", "Left over", "Outlived the step that made it. Growth here is a leak."},
        {"unattributed", "Unattributed", "Rounding, and whatever is older than the trace."},
    }};
    return texts[static_cast<std::size_t>(kind)];
}

TensorKind tensorKindNamed(std::string_view name) {
    return *std::find_if(allTensorKinds.begin(), allTensorKinds.end() - 1,
                         [&](TensorKind kind) { return textOf(kind).name == name; });
}

std::int64_t& Breakdown::at(Owner owner, TensorKind kind) {
    if (owner >= owners.size()) {
        owners.resize(owner + 1U);
    }
    return owners[owner][static_cast<std::size_t>(kind)];
}

std::int64_t Breakdown::of(Owner owner, TensorKind kind) const {
    return owner < owners.size() ? owners[owner][static_cast<std::size_t>(kind)] : 0;
}

std::int64_t Breakdown::of(Owner owner) const {
    return owner < owners.size() ? std::reduce(owners[owner].begin(), owners[owner].end()) : 0;
}

std::int64_t Breakdown::of(TensorKind kind) const {
    std::int64_t sum = 0;
    for (const auto& kinds : owners) {
        sum += kinds[static_cast<std::size_t>(kind)];
    }
    return sum;
}

std::int64_t Breakdown::total() const {
    std::int64_t sum = 0;
    for (const auto& kinds : owners) {
        sum += std::reduce(kinds.begin(), kinds.end());
    }
    return sum;
}

std::int64_t MemorySample::freeBytes() const {
    return around.capacityBytes < 0 ? -1 : std::max<std::int64_t>(around.capacityBytes - reservedBytes(), 0);
}

} // namespace headroom
