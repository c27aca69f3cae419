#pragma once

#include "forecast/forecast.h"
#include "run/measurements.h"

namespace headroom {

Json toJson(const Forecast& forecast);
Json toJson(const Profile& profile);

} // namespace headroom
