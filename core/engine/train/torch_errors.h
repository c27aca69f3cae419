#pragma once

#include "base/error.h"

#include <optional>

namespace headroom {

// Both describe the exception being handled. Call them only inside a catch block.

/// The allocator's own account, if an allocation failed.
std::optional<std::string> currentFailedRequest();
/// currentFailure(), knowing LibTorch's errors too.
Failure currentEngineFailure();

} // namespace headroom
