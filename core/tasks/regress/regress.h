#pragma once

#include "tasks/task.h"

namespace headroom {

const Task& regressTask();

} // namespace headroom
