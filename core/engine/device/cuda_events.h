#pragma once

#include "hardware/torch/inventory.h"

namespace headroom {

/// Tells an inventory of each allocation on a GPU from now on; null ends that. CUDA has been started. Without the
/// allocator's module it does nothing, and all is unattributed.
void followCudaAllocator(int index, Inventory* inventory);

} // namespace headroom
