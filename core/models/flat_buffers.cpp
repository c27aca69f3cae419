#include "models/flat_buffers.h"

#include <numeric>

namespace headroom {

std::vector<FlatBuffer> flatBuffersOf(const ModelPlan& plan, bool onGpu) {
    std::vector<TensorId> ids(plan.tensors.all().size());
    std::iota(ids.begin(), ids.end(), 0);
    std::erase_if(ids, [&](TensorId id) { return !plan.holds(id); });
    const auto groupOf = [&](TensorId id) {
        return std::tuple(plan.tensors[id].block, plan.trains(plan.tensors[id]), plan.isShared(id));
    };
    std::ranges::stable_sort(ids, {},
                             [&](TensorId id) { return std::pair(groupOf(id), plan.tensors[id].shape.size() < 2); });
    // malloc gives freed blocks of 32 MiB or more back to the system, and each step would fault their pages in again.
    const std::int64_t mostValues = onGpu ? noLimit : 31 * mebibyte / 4;
    std::vector<FlatBuffer> buffers;
    for (const TensorId id : ids) {
        const TensorSpec& tensor = plan.tensors[id];
        const std::int64_t values = elementCount(tensor.shape);
        if (buffers.empty() || groupOf(buffers.back().places.front().first) != groupOf(id) ||
            buffers.back().size + values > mostValues) {
            buffers.push_back({tensor.block, plan.trains(tensor), plan.isShared(id)});
        }
        FlatBuffer& buffer = buffers.back();
        buffer.size = buffer.places.emplace_back(id, roundUp(buffer.size, onGpu ? 8 : 1)).second + values;
    }
    return buffers;
}

bool liesInCheckpoint(const FlatBuffer& buffer, const ModelPlan& plan) {
    if (buffer.trains || plan.files.weights.empty()) {
        return !buffer.trains && !plan.spec.hasRandomWeights;
    }
    return std::ranges::all_of(buffer.places, [&](const auto& place) {
        const auto& stored = plan.weights.stored[static_cast<std::size_t>(place.first)];
        return stored && stored->strides.empty() && !plan.weights.merged.contains(place.first);
    });
}

} // namespace headroom
