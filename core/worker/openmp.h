#pragma once

namespace headroom {

/// By default OpenMP's idle threads spin for milliseconds. When another program takes a core, they then starve the
/// thread that they wait for. OpenMP reads its settings as it loads, and the resampler loads it before main(), so this
/// starts the program again with a shorter spin. Call it first in main().
void restartWithShortSpin(char** arguments);

} // namespace headroom
