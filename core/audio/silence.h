#pragma once

#include "audio/audio.h"

namespace headroom {

/// Half the way from a clip's lowest sample to its highest, below which it is silent: -60 dB.
constexpr float silentSwing = 1e-3F;

/// Cuts off the ends in which every 10 ms are `decibels` below the loudest 10 ms, but for a margin of 20 ms. It leaves
/// at least the window's samples. Returns how many it has cut from the start.
std::int64_t trimSilence(std::vector<float>& samples, double decibels, const ClipWindow& window);

} // namespace headroom
