#pragma once

#include "base/json.h"
#include "base/text_table.h"
#include "memory/doctor/diagnosis.h"

namespace headroom {

/// "Crop clips to 10 s. Saves 1.20 GiB. It changes results, so it needs a new run."
std::string describeAdvice(const Advice& advice);
TextTable largestTable(const std::vector<LiveTensor>& tensors);
/// The whole of it, for a terminal.
std::string describeDiagnosis(const Diagnosis& diagnosis);
Json toJson(const Diagnosis& diagnosis);

} // namespace headroom
