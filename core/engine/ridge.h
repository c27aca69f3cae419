#pragma once

#include "engine/engine.h"

namespace headroom {

/// On the CPU, in fp64.
std::vector<float> solveRidge(const RidgeProblem& problem);

} // namespace headroom
