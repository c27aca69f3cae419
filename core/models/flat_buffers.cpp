#include "models/flat_buffers.h"

#include <numeric>

namespace headroom {

std::vector<FlatBuffer> flatBuffersOf(const ModelPlan& plan, bool onGpu) {
    std::vector<TensorId> ids(plan.tensors.all().size());
    std::iota(ids.begin(), ids.end(), 0);
    std::erase_if(ids, [&](TensorId id) { return !plan.holds(id); });
    std::ranges::stable_sort(ids, {}, [&](TensorId id) {
        const TensorSpec& tensor = plan.tensors[id];
        return std::tuple(tensor.block, plan.trains(tensor), tensor.shape.size() < 2);
    });
    // malloc gives freed blocks of 32 MiB or more back to the system, and each step would fault their pages in again.
    const std::int64_t mostValues = onGpu ? noLimit : 31 * mebibyte / 4;
    std::vector<FlatBuffer> buffers;
    for (const TensorId id : ids) {
        const TensorSpec& tensor = plan.tensors[id];
        const std::int64_t values = elementCount(tensor.shape);
        if (buffers.empty() || buffers.back().block != tensor.block || buffers.back().trains != plan.trains(tensor) ||
            buffers.back().size + values > mostValues) {
            buffers.push_back({tensor.block, plan.trains(tensor)});
        }
        FlatBuffer& buffer = buffers.back();
        buffer.size = buffer.places.emplace_back(id, roundUp(buffer.size, onGpu ? 8 : 1)).second + values;
    }
    return buffers;
}

} // namespace headroom
