#pragma once

#include "commands.h"

namespace headroom {

/// Fills the invocation from the arguments, and runs the command that they name.
Report parseAndRun(Invocation& invocation, int argc, char** argv);

} // namespace headroom
