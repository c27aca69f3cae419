#pragma once

#include "base/json.h"
#include "runs/trainer_state.h"

namespace headroom {

/// What is stored or sent apart from an event too.
template <typename Value>
concept RunValue =
    std::same_as<Value, RunSummary> || std::same_as<Value, Scores> || std::same_as<Value, TrainerState> ||
    std::same_as<Value, DeviceChoice> || std::same_as<Value, MemoryPlan> || std::same_as<Value, Failure>;

template <RunValue Value>
Json toJson(Value value);
Json toJson(const Event& event);
/// Each as its event.
Json toJson(const std::vector<Incident>& incidents);

/// Nothing for a kind of event that this version does not know. Absent fields keep their defaults.
/// These readers throw Json::exception for a field of the wrong type.
std::optional<Event> eventFromJson(const Json& json);
template <RunValue Value>
Value fromJson(const Json& json);
/// Nothing, too, for a line that does not parse, as one torn by a crash.
std::optional<Event> parseEventLine(const std::string& line);

std::string_view statusName(RunStatus status);

} // namespace headroom
