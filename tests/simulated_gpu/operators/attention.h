#pragma once

// Flash attention and memory-efficient attention, padded or packed, for which the CPU has no kernels.

#include "operators/operator_call.h"

namespace simulated_gpu {

void computeAttention(const OperatorCall& call);
/// It draws the forward pass's dropout again, from the random state that the forward pass returned.
void computeAttentionGradients(const OperatorCall& call);

} // namespace simulated_gpu
