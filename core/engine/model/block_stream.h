#pragma once

#include "models/streaming.h"
#include "ops/torch/model.h"

namespace headroom {

/// Brings each block's weights to the device for `work`, while the next block's are on their way. Where it `learns`,
/// the block has a gradient of zeros meanwhile, which then goes home beside the next block's work. Bus::synchronize()
/// completes that.
void streamBlocks(const Model& model, const std::vector<StreamSchedule::Visit>& visits, bool learns,
                  const std::function<void(Block)>& work);

} // namespace headroom
