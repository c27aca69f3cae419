#pragma once

#include "support/fixtures.h"

namespace headroom::test {

/// A seeded mix of architecture, freeze set, taps, clip lengths, precision and strategy, with no budget.
Experiment randomExperiment(const Scratch& scratch, std::uint64_t seed);

} // namespace headroom::test
