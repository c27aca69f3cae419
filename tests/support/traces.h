#pragma once

#include "base/json.h"
#include "memory/trace/timeline.h"

namespace headroom::test {

/// Steps of 14 samples a millisecond apart, through three blocks, with uneven clips. `spikes` are the places of samples
/// whose peak is a gibibyte and their place in bytes.
Timeline syntheticTimeline(std::size_t samples, const std::vector<std::size_t>& spikes = {});

/// As Python's pickle writes plain values, but with nothing shared.
std::string pickleOf(const Json& value);
/// A script that runs `steps` times on device 1, keeps `leakBytes` of each, and then fails to get a gibibyte.
Json snapshotOf(int steps, std::int64_t leakBytes);

} // namespace headroom::test
