#include "runs/server_record.h"

#include "base/json.h"
#include "base/text.h"
#include "runs/run_folder.h"

#include <fstream>

namespace headroom {
namespace {

/// Null if it cannot be read. What opens the run, or connects to the server, says why.
Json fieldOfRecord(const fs::path& file, const char* name) {
    const Json record = Json::parse(std::ifstream(file), nullptr, false);
    return record.is_object() ? record.value(name, Json()) : Json();
}

} // namespace

bool isMirror(const fs::path& folder) {
    std::error_code ignored;
    return fs::is_regular_file(folder / serverRecordName, ignored);
}

std::string hostOfMirror(const fs::path& folder) {
    const Json host = fieldOfRecord(folder / serverRecordName, "host");
    return host.is_string() ? printable(host.get<std::string>()) : "";
}

bool isStillOnServer(const fs::path& folder) {
    return fieldOfRecord(folder / serverRecordName, "settled") == false;
}

bool lacksWeights(const fs::path& folder) {
    const RunFolder run(folder);
    if (!isMirror(folder) || !run.exists()) {
        return false;
    }
    const std::set<std::int64_t> steps = run.checkpointSteps();
    Json summary = fieldOfRecord(run.recordFile(), "summary");
    const bool savedLast = summary.is_object() && summary["status"] != "failed";
    return steps.empty() || (savedLast && summary["steps"] > *steps.rbegin());
}

} // namespace headroom
