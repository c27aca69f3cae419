#pragma once

#include "base/json.h"
#include "runs/trainer_state.h"

namespace headroom {

Json toJson(const Event& event);
Json toJson(const RunSummary& summary);
Json toJson(const Scores& scores);
Json toJson(const TrainerState& state);
Json toJson(const DeviceChoice& device);
Json toJson(const MemoryPlan& plan);
Json toJson(const Failure& failure);
/// Each as its event.
Json toJson(const std::vector<Incident>& incidents);

/// Nothing for a kind of event that this version does not know. Absent fields keep their defaults.
/// These readers throw Json::exception for a field of the wrong type.
std::optional<Event> eventFromJson(const Json& json);
TrainerState trainerStateFromJson(const Json& json);
RunSummary summaryFromJson(const Json& json);
DeviceChoice deviceFromJson(const Json& json);
Failure failureFromJson(const Json& json);
/// Nothing, too, for a line that does not parse, as one torn by a crash.
std::optional<Event> parseEventLine(const std::string& line);

std::string_view statusName(RunStatus status);

} // namespace headroom
