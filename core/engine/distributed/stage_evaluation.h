#pragma once

#include "engine/distributed/comm/links.h"
#include "engine/train/evaluation_loop.h"

namespace headroom {

/// As readOutputs(), for one stage of a pipeline. Only the last has outputs to give. False if the stage ran out of
/// memory, so that all must read these clips again.
bool readAsStage(const EvaluationLoop& loop, Links& links, const ClipSink& consume);

} // namespace headroom
