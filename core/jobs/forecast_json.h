#pragma once

#include "memory/planner/forecast.h"
#include "jobs/profile.h"

namespace headroom {

Json toJson(const Forecast& forecast);
Json toJson(const Profile& profile);

} // namespace headroom
