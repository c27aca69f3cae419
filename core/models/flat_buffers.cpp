#include "models/flat_buffers.h"

namespace headroom {

std::vector<FlatBuffer> flatBuffersOf(const ModelPlan& plan, bool onGpu) {
    std::map<std::pair<Block, bool>, FlatBuffer> byBlock;
    for (const bool matrices : {true, false}) {
        for (TensorId id = 0; id < plan.tensors.nextId(); ++id) {
            if (const TensorSpec& tensor = plan.tensors[id]; plan.holds(id) && (tensor.shape.size() > 1) == matrices) {
                const bool trains = plan.trains(tensor);
                FlatBuffer& buffer =
                    byBlock.try_emplace({tensor.block, trains}, FlatBuffer{tensor.block, trains}).first->second;
                buffer.size = buffer.places.emplace_back(id, roundUp(buffer.size, onGpu ? 8 : 1)).second +
                              elementCount(tensor.shape);
            }
        }
    }
    std::vector<FlatBuffer> buffers;
    std::ranges::transform(byBlock, std::back_inserter(buffers), [](auto& entry) { return std::move(entry.second); });
    return buffers;
}

} // namespace headroom
