#pragma once

#include "audio/audio.h"
#include "tasks/prediction.h"

#include <span>

namespace headroom {

/// Levels are measured over this long.
constexpr double levelSeconds = 0.01;

/// In dB of full scale, without any DC offset. It reads a block at a time.
std::vector<float> levelsOf(const AudioSource& source, const Monitor& monitor = {});

/// Whether the mix of its channels, which a model hears, is. It reads only up to the first sound.
bool isSilent(const AudioSource& source, const Monitor& monitor = {});

/// The stretches between the pauses of a clip that lasts `seconds`. In doubt, it counts as sound.
std::vector<TimeSpan> findUtterances(std::span<const float> levels, double seconds);

} // namespace headroom
