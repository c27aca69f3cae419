#include "base/format.h"
#include "base/text.h"
#include "base/text_table.h"
#include "base/units.h"
#include "commands.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "runs/stored_model.h"
#include "setup/examples.h"
#include "setup/system_report.h"
#include "setup/torch_fetch.h"

namespace headroom {

Report keysCommand(const Invocation& /*invocation*/) {
    Report report;
    for (const Key& key : experimentKeys()) {
        const Json value = key.defaultValue();
        report.json["keys"].push_back({{"name", key.name},
                                       {"default", value},
                                       {"choices", key.choices},
                                       {"help", key.help},
                                       {"memory", key.effects.memory},
                                       {"results", key.effects.results}});
        report.text += fmt::format("{}{}{}\n    {}\n    Memory: {}\n    Results: {}\n", key.name,
                                   value.is_null() ? "" : " = " + values::literal(value),
                                   key.choices.size() > 1 ? "   (" + listed(key.choices) + ")" : "", key.help,
                                   key.effects.memory, key.effects.results);
    }
    return report;
}

Report examplesCommand(const Invocation& invocation) {
    if (!invocation.subject.empty()) {
        const Experiment example = loadExperiment(exampleNamed(invocation.subject).file);
        if (invocation.withAssignments(example).data.sources == example.data.sources) { // A slip leaves no copy.
            invocation.sink(Notice{"Set its data.source to your own clips before you train it."});
        }
        const fs::path file = copyExample(invocation.subject, invocation.out.empty() ? "." : invocation.out);
        if (!invocation.assignments.empty()) {
            saveExperiment(file, invocation.experimentIn(file));
        }
        return {{{"experiment", file}}, file.string() + "\n"};
    }
    Report report{{{"examples", Json::array()}}};
    for (const Example& example : listExamples()) {
        report.json["examples"].push_back({{"name", example.name}, {"notes", example.notes}, {"file", example.file}});
        report.text += fmt::format("{:<14}{}\n", example.name, example.notes);
    }
    return report;
}

Report systemCommand(const Invocation& /*invocation*/) {
    SystemReport system = examineSystem();
    system.caches = listCaches();
    return {system.json(), system.text()};
}

Report fetchCommand(const Invocation& invocation) {
    const auto& chosen = invocation.setup;
    std::vector<std::string> sources;
    for (const std::string& subject : chosen.subjects) { // A slip shows before gigabytes are fetched.
        sources.push_back(invocation.experimentIn(subject).model.source);
        if (sources.back().empty()) {
            refuse("{}: model.source is not set, so there is no model to fetch. Set it.", subject);
        }
    }
    SystemReport system = examineSystem();
    const auto build = chosen.torch.empty()     ? system.wantedBuild()
                       : chosen.torch == "auto" ? suitedBuild(system.gpu)
                                                : torchBuildNamed(chosen.torch);
    if (build) {
        if (!fs::exists(fetchedTorchFolder(build->name))) {
            invocation.sink(Notice{describeFetch(*build)});
        }
        system.torch = fetchLibTorch(*build, invocation.monitor());
        if (const auto used = examineSystem().torch; !used || used->folder != system.torch->folder) {
            invocation.sink(
                Notice{fmt::format("Another LibTorch comes first here. To use this one, set HEADROOM_TORCH={}",
                                   system.torch->folder),
                       true});
        }
    } else if (!system.torch) {
        throw Error(ErrorKind::Internal, describeMissingTorch());
    }
    Report report{{{"libtorch", system.json()["libtorch"]}, {"models", Json::array()}},
                  fmt::format("LibTorch {}: {}\n", system.torch->title(), system.torch->folder)};
    for (const std::string& source : sources) {
        const ModelFiles files = locateSource(source, ModelPart::Everything, invocation.monitor());
        const fs::path folder = (files.weights.empty() ? files.origin : files.weights.front()).parent_path();
        report.json["models"].push_back({{"source", source}, {"folder", folder}});
        report.text += fmt::format("{}: {}\n", source, folder);
    }
    report.text += "A machine that sees these folders, and the data, needs no network.\n";
    return report;
}

Report cachesCommand(const Invocation& invocation) {
    std::int64_t freed = 0;
    for (const std::string& name : invocation.setup.clear) {
        const std::int64_t bytes = clearCache(name);
        invocation.sink(Notice{fmt::format("Cleared {}: {}.", name, formatBytes(bytes))});
        freed += bytes;
    }
    const std::vector<CacheUse> caches = listCaches();
    return {{{"caches", toJson(caches)}, {"cleared_bytes", freed}}, describeCaches(caches)};
}

} // namespace headroom
