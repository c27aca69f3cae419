#include "ops/torch/model.h"

#include "models/streaming.h"

namespace headroom {

Model::Model(const ModelPlan& modelPlan, Compute where, std::int64_t seed, const Monitor& monitor,
             const MemoryPlan& placement)
    : plan(modelPlan), compute(std::move(where)), host(compute),
      parameters(plan, compute.device, host, placement, seed, monitor) {
    place(placement);
}

void Model::place(const MemoryPlan& placement) {
    streaming.reset();
    parameters.place(placement);
    if (placement.streams()) {
        const StagingRing ring = StagingRing::of(flatBuffersOf(plan, compute.device.is_cuda()));
        streaming = std::make_unique<Streaming>(Streaming{placement.streamedBlocks,
                                                          placement.keepsInFiles(HostKind::BlockInputs),
                                                          Bus(compute.device, ring.pieceBytes, ring.pieces)});
    }
}

OffDevice Model::offDevice() const {
    const OffDevice held = host.held();
    return {held.ramBytes + (streaming ? streaming->bus.pinnedBytes() : 0), held.fileBytes};
}

} // namespace headroom
