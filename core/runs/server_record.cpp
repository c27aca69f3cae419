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

std::int64_t lastWholeCheckpoint(const fs::path& run) {
    std::int64_t last = -1;
    std::error_code ignored;
    for (const fs::path& entry : fs::directory_iterator(RunFolder(run).checkpoints(), ignored)) {
        if (const std::string name = entry.filename();
            name.starts_with("step-") && fs::exists(entry / RunFolder::stateName, ignored)) {
            last = std::max(last, parseInteger(name.substr(5)).value_or(-1));
        }
    }
    return last;
}

bool lacksWeights(const fs::path& folder) {
    if (!isMirror(folder) || !RunFolder(folder).exists()) {
        return false;
    }
    const std::int64_t here = lastWholeCheckpoint(folder);
    const Json there = fieldOfRecord(folder / serverRecordName, "last_checkpoint");
    return here < 0 || (there.is_number_integer() && there > here);
}

} // namespace headroom
