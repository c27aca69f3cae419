#pragma once

// cuDNN talks to the driver in private, so it cannot run here. These stand in for the host code of its two operators.
// They count a launch for each result, and take no workspace.

#include "operators/operator_call.h"

namespace simulated_gpu {

std::vector<c10::IValue> launchConvolution(const OperatorCall& call);
std::vector<c10::IValue> launchConvolutionGradients(const OperatorCall& call);
void computeConvolution(const OperatorCall& call);

} // namespace simulated_gpu
