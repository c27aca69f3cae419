#include "run/run_folder.h"

#include "base/format.h"
#include "run/event_json.h"

#include <fstream>

namespace headroom {

RunFolder RunFolder::open(const fs::path& root) {
    RunFolder folder(root);
    if (!folder.exists()) {
        refuse("{}: is not a run, as it has no run.json. Give the folder that training wrote.", root);
    }
    checkFormatVersion(readJsonObject(folder.recordFile())["format_version"], runFormatVersion, folder.recordFile());
    return folder;
}

bool RunFolder::exists() const {
    std::error_code ignored;
    return fs::exists(recordFile(), ignored);
}

fs::path RunFolder::checkpointOf(std::int64_t step) const {
    return checkpoints() / fmt::format("step-{}", step);
}

std::optional<fs::path> RunFolder::linkedCheckpoint(const char* link) const {
    const fs::path checkpoint = checkpoints() / link;
    return fs::exists(checkpoint) ? std::optional(fs::canonical(checkpoint)) : std::nullopt;
}

ModelFiles RunFolder::modelFiles(const fs::path& checkpoint) const {
    return {checkpoints() / "config.json",
            checkpoints() / "preprocessor_config.json",
            {checkpoint / weightsName, frozenFile()}};
}

TrainerState RunFolder::readState(const fs::path& checkpoint) {
    const fs::path file = checkpoint / stateName;
    Json json = readJsonObject(file);
    checkFormatVersion(json["format_version"], runFormatVersion, file);
    try {
        return trainerStateFromJson(json);
    } catch (const Json::exception& error) {
        refuse("{}: is damaged ({}). Restore it from a copy, or start a new run.", file, error.what());
    }
}

void RunFolder::readEvents(const EventSink& sink) const {
    std::ifstream stream(eventsFile());
    for (std::string line; std::getline(stream, line);) {
        std::optional<Event> event;
        try {
            event = eventFromJson(Json::parse(line));
        } catch (const Json::exception&) {
            continue;
        }
        if (event) {
            sink(*event);
        }
    }
}

fs::path nextRunFolder(const fs::path& parent, const std::string& name) {
    for (int number = 1;; ++number) {
        std::error_code ignored;
        if (fs::path folder = parent / fmt::format("{}-{}", name, number); !fs::exists(folder, ignored)) {
            return folder;
        }
    }
}

} // namespace headroom
