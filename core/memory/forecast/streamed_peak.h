#pragma once

#include "hardware/device_choice.h"
#include "models/streaming.h"
#include "ops/fake_tensor.h"

namespace headroom {

/// A micro-batch through the blocks of a streamed pass, forward and backward, as engine/model/streamed_pass.cpp has it.
/// The device holds nothing of the streamed pass's other micro-batches meanwhile.
void countStreamedPass(const ModelPlan& model, const DeviceChoice& device, const std::vector<FlatBuffer>& buffers,
                       const StreamSchedule& schedule, const std::vector<std::int64_t>& samples, const MemoryPlan& plan,
                       std::optional<RandomKey> step, FakeAllocator& allocator);

} // namespace headroom
