#include "runs/resume.h"

#include "base/format.h"
#include "base/paths.h"
#include "experiment/keys.h"
#include "runs/folder_claim.h"
#include "runs/server_record.h"

namespace headroom {
namespace {

/// A run keeps its own of these, unless another is asked for.
bool changesRounding(const std::string& key) {
    return key == "device.tf32" || key == "device.quick_forms";
}

} // namespace

void requireFreeFolder(const fs::path& folder) {
    if (RunFolder(folder).exists()) {
        refuse("{}: already holds a run, which is never overwritten. Choose another folder, or continue with "
               "`headroom-cli resume {}`.",
               folder, shellQuoted(folder.string()));
    }
    if (isStillOnServer(folder)) {
        refuse("{}: belongs to a job on {}. Choose another folder.", folder, hostOfMirror(folder));
    }
    if (std::error_code ignored; fs::exists(folder / crossValidationName, ignored)) {
        refuse("{}: holds a cross-validation, which is never overwritten. Choose another folder.", folder);
    }
    if (std::error_code ignored; fs::exists(folder / modelSearchName, ignored)) {
        refuse("{}: holds a search, which is never overwritten. Choose another folder.", folder);
    }
    if (fs::exists(folder) && !fs::is_directory(folder)) {
        refuse("{}: is a file. Choose a folder for the run.", folder);
    }
    if (const RunFolder run(folder); fs::exists(folder / claimLockName) && run.checkpointSteps().empty() &&
                                     (!fs::exists(run.eventsFile()) || fs::is_empty(run.eventsFile()))) {
        return; // A start was killed before it had recorded anything.
    }
    for (const char* name : {"experiment.toml", "events.jsonl", "memory.jsonl", "skipped.jsonl", "splits.jsonl",
                             "folds", "checkpoints", "scores", "tensorboard"}) {
        if (fs::exists(folder / name)) {
            refuse("{}: already has {}, which the run would overwrite. Choose a new or empty folder.", folder, name);
        }
    }
}

Json requestOf(const Experiment& experiment) {
    Json request = Json::object();
    for (const Key& key : experimentKeys()) {
        const Json value = key.read(experiment, {});
        const bool isSplit = key.name == "data.validation" || key.name == "data.test";
        if ((isSplit || !mayChangeOnResume(key.name)) && value != key.defaultValue()) {
            // The project may move, so a path counts by its last part.
            const bool isPath = value.is_string() && value.get<std::string>().starts_with('/');
            request[key.name] = isPath ? Json(fs::path(value.get<std::string>()).filename().string()) : value;
        }
    }
    return Json::parse(dumpJson(request)); // As it reads back.
}

std::string changedKey(Json requested, const Experiment& given, const RunFolder& folder) {
    Json now = requestOf(given);
    Json stored = fs::exists(folder.experimentFile()) ? requestOf(folder.experiment()) : Json();
    for (const Key& key : experimentKeys()) {
        const std::string& name = key.name;
        if (!requested.is_object() ||
            (requested[name] != now[name] && !(requested[name].is_null() && stored[name] == now[name]))) {
            return name;
        }
    }
    return {};
}

Experiment resumedSettings(const RunFolder& run, const Experiment& given) {
    Experiment settings = run.experiment();
    const std::string notes = settings.notes; // They may have been written since.
    for (const Key& key : experimentKeys()) {
        if (const Json value = key.read(given, {});
            isMachineKey(key.name) || (mayChangeOnResume(key.name) && value != key.defaultValue())) {
            key.write(settings, value, {});
        }
    }
    settings.notes = notes.empty() ? settings.notes : notes;
    return settings;
}

bool isMachineKey(const std::string& key) {
    return (key.starts_with("device.") && !changesRounding(key)) || key.starts_with("memory.") ||
           key.starts_with("checkpoint.");
}

bool mayChangeOnResume(const std::string& key) {
    return isMachineKey(key) || changesRounding(key) || key == "data.source" || key == "data.root" ||
           key == "data.old_root" || key == "data.validation" || key == "data.test" || key == "data.verify" ||
           key == "about.notes";
}

} // namespace headroom
