#pragma once

#include <atomic>

namespace headroom {

/// From here on, Ctrl+C and a scheduler's signals set the flag, which must last as long as the program.
void stopOnSignals(std::atomic<bool>& stop);

} // namespace headroom
