#pragma once

#include "tasks/targets.h"

namespace headroom {

/// Takes each clip's class from the one column of task.targets. That is for a further head, since the clips' own labels
/// are the first one's.
void readClassColumn(TargetReader& reader);

} // namespace headroom
