#include "base/format.h"
#include "base/text.h"
#include "base/text_table.h"
#include "base/units.h"
#include "commands.h"
#include "data/import/sources.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "hub/hub.h"
#include "runs/stored_model.h"
#include "setup/examples.h"
#include "setup/system_report.h"
#include "setup/torch_fetch.h"

namespace headroom {
namespace {

struct KeysCommand {
    static inline const CommandInfo info{
        "keys", "List the keys of an experiment, with their defaults and effects", {"", "--json"}, SetOption::Ignored};

    static Report run(const Context& /*context*/) {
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
};

struct ExamplesCommand {
    static inline const CommandInfo info{"examples",
                                         "List the example experiments, or copy one to start from",
                                         {"", "long-clips --set data.source=clips.tsv"}};
    std::string name;
    std::string out;

    void addOptions(CLI::App& parser) {
        parser.add_option("NAME", name, "The example to copy");
        parser.add_option("--out", out, "The folder for the copy. Default: the current folder");
    }

    Report run(const Context& context) const {
        if (!name.empty()) {
            const Experiment example = loadExperiment(exampleNamed(name).file);
            // --set is applied before copying, so that a mistake in it leaves no file behind.
            if (context.withAssignments(example).data.sources == example.data.sources) {
                context.sink(Notice{"Set its data.source to your own clips before you train it."});
            }
            const fs::path file = copyExample(name, out.empty() ? "." : out);
            if (!context.assignments.empty()) {
                saveExperiment(file, context.experimentIn(file));
            }
            return {{{"experiment", file}}, file.string() + "\n"};
        }
        Report report{{{"examples", Json::array()}}};
        for (const Example& example : listExamples()) {
            report.json["examples"].push_back(
                {{"name", example.name}, {"notes", example.notes}, {"file", example.file}});
            report.text += fmt::format("{:<14}{}\n", example.name, example.notes);
        }
        return report;
    }
};

struct SystemCommand {
    static inline const CommandInfo info{"system",
                                         "Show versions, devices, driver and caches, and why a GPU is not used",
                                         {"", "--json"},
                                         SetOption::Ignored};

    static Report run(const Context& /*context*/) {
        SystemReport system = examineSystem();
        system.caches = listCaches();
        return {system.json(), system.text()};
    }
};

struct FetchCommand {
    static inline const CommandInfo info{
        "fetch",
        "Download LibTorch if it is missing, and the models and datasets of experiments",
        {"", "experiment.toml --torch cu126"}};
    std::vector<std::string> files;
    std::string torch;

    void addOptions(CLI::App& parser) {
        parser.add_option("EXPERIMENT", files, "The TOML files of experiments whose models to download");
        parser.add_option("--torch", torch,
                          "Download this build even if LibTorch is installed: auto, cpu, cu126, cu128 or cu130");
    }

    Report run(const Context& context) const {
        std::vector<ModelSettings> models;
        for (const std::string& file : files) { // A mistake shows before gigabytes are downloaded.
            models.push_back(context.experimentIn(file).model);
            if (models.back().source.empty()) {
                refuse("{}: model.source is not set, so there is no model to fetch. Set it.", file);
            }
        }
        const SystemReport system = withLibTorch(context);
        Report report{{{"libtorch", system.json()["libtorch"]}, {"models", Json::array()}},
                      fmt::format("LibTorch {}: {}\n", system.torch->title(), system.torch->folder)};
        for (const ModelSettings& settings : models) {
            const std::string& source = settings.source;
            const ModelFiles model = locateSource(settings, ModelPart::Everything, context.monitor());
            const fs::path folder = (model.weights.empty() ? model.origin : model.weights.front()).parent_path();
            report.json["models"].push_back({{"source", source}, {"folder", folder}});
            report.text += fmt::format("{}: {}\n", source, folder);
        }
        for (const std::string& file : files) {
            for (const std::string& dataset : fetchHubDatasets(context.experimentIn(file).data, context.monitor())) {
                report.text += fmt::format("{}: in {}\n", dataset, hubCacheFolder());
            }
        }
        report.text += "A machine that sees these folders, and the data, needs no network.\n";
        return report;
    }

    /// Downloads LibTorch if it is missing or --torch asks for it.
    SystemReport withLibTorch(const Context& context) const {
        SystemReport system = examineSystem();
        const auto build = torch.empty()     ? system.wantedBuild()
                           : torch == "auto" ? suitedBuild(system.gpu)
                                             : torchBuildNamed(torch);
        if (build) {
            if (!fs::exists(fetchedTorchFolder(build->name))) {
                context.sink(Notice{describeFetch(*build)});
            }
            system.torch = fetchLibTorch(*build, context.monitor());
            if (const auto used = examineSystem().torch; !used || used->folder != system.torch->folder) {
                context.sink(
                    Notice{fmt::format("Another LibTorch comes first here. To use this one, set HEADROOM_TORCH={}",
                                       system.torch->folder),
                           true});
            }
        } else if (!system.torch) {
            throw Error(ErrorKind::Internal, describeMissingTorch());
        }
        return system;
    }
};

struct CachesCommand {
    static inline const CommandInfo info{
        "caches", "Show what the caches hold, or clear some", {"", "--clear frozen"}, SetOption::Ignored};
    std::vector<std::string> clear;

    void addOptions(CLI::App& parser) {
        parser.add_option("--clear", clear, "Clear this cache: frozen, soundings, maps, servers, demo or libtorch")
            ->type_name("NAME");
    }

    Report run(const Context& context) const {
        std::int64_t freed = 0;
        for (const std::string& name : clear) {
            const std::int64_t bytes = clearCache(name);
            context.sink(Notice{fmt::format("Cleared {}: {}.", name, formatBytes(bytes))});
            freed += bytes;
        }
        const std::vector<CacheUse> caches = listCaches();
        return {{{"caches", toJson(caches)}, {"cleared_bytes", freed}}, describeCaches(caches)};
    }
};

} // namespace

void addSetupCommands(CommandLine& commands) {
    commands.add<KeysCommand>();
    commands.add<ExamplesCommand>();
    commands.add<SystemCommand>();
    commands.add<FetchCommand>();
    commands.add<CachesCommand>();
}

} // namespace headroom
