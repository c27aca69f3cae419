#pragma once

#include "jobs/profile.h"
#include "memory/planner/forecast.h"

namespace headroom {

Json toJson(const Forecast& forecast);
Json toJson(const Profile& profile);

} // namespace headroom
