#pragma once

#include "memory/doctor/log_facts.h"
#include "memory/trace/snapshot.h"

namespace headroom {

/// Any input gets an answer. Where it cannot decide, the cause is unknown and the headline says why.
Diagnosis diagnoseLog(const LogFacts& facts);
Diagnosis diagnoseSnapshot(const Snapshot& snapshot);

} // namespace headroom
