#pragma once

// The steps of a run's start that every rank takes, rank 0 too.

#include "engine/engine.h"

namespace headroom {

/// Opens this rank's device, and reports its memory.
Message introduce(const Job& job, ProcessGroup& processGroup);
/// NCCL takes memory as it connects, so the device is measured again.
Message connectDevice(const Job& job, ProcessGroup& processGroup, const Json& command);
Json fitsToJson(const HeadFits& fits);
HeadFits fitsFromJson(const Json& json);
Json roleToJson(const Role& role);
RunPlan takeRole(Job& job, const Json& command);

} // namespace headroom
