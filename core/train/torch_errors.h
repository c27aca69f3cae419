#pragma once

#include "base/error.h"

#include <functional>

namespace headroom {

/// currentFailure(), knowing LibTorch's errors too. For a failed allocation, `explain` makes the message from the
/// allocator's own account.
Failure currentEngineFailure(const std::function<std::string(const std::string& request)>& explain);

} // namespace headroom
