#include "base/format.h"
#include "commands.h"
#include "data/export.h"
#include "experiment/keys.h"
#include "jobs/forecast_json.h"
#include "jobs/profile.h"
#include "jobs/worker_process.h"
#include "memory/forecast/stated_clips.h"
#include "memory/planner/forecast_wording.h"
#include "memory/planner/model_fit.h"
#include "memory/trace/trace_file.h"
#include "models/architecture.h"
#include "on_server.h"
#include "remote/facts.h"
#include "remote/server_data.h"
#include "runs/event_json.h"
#include "runs/output.h"
#include "runs/run_folder.h"
#include "runs/stored_model.h"

namespace headroom {
namespace {

struct PlanCommand {
    static inline const CommandInfo info{
        "plan",
        "Forecast a job's memory and disk use, and choose a memory plan that fits",
        {"experiment.toml", "experiment.toml --set memory.budget=2GiB --trial",
         R"(--model facebook/wav2vec2-base-960h --clips "32 clips of 25 s" --card 3060)"}};
    std::string file;
    std::string modelSource;
    std::string lengths;
    std::string gpuName;
    bool trial = false;
    ServerOptions remote;

    void addOptions(CLI::App& parser) {
        parser.add_option("EXPERIMENT", file, "An experiment's TOML file. Without one, give --model and --clips");
        parser.add_option("--model", modelSource, "Use this model instead of model.source. Only its config is read");
        parser.add_option("--clips", lengths, R"(Use clip lengths instead of the data, as in "30 x 5 s, 2 x 1 min")");
        parser.add_option("--card", gpuName,
                          "Plan for another GPU: a name such as 4090 or T4, or a size such as 16GiB");
        parser.add_flag("--trial", trial, "Time a few micro-batches on this machine, to estimate the run's time")
            ->excludes("--card");
        remote.addTo(parser, "Plan for the devices of this machine, which ssh reaches");
        parser.get_option("--host")->excludes("--trial");
        remote.addDataOption(parser);
    }

    Report run(const Context& context) const {
        Experiment experiment = file.empty() ? context.withAssignments({}) : context.experimentIn(file);
        if (!modelSource.empty()) {
            setKey(experiment, "model.source", modelSource);
        }
        if (experiment.model.source.empty() || (experiment.data.sources.empty() && lengths.empty())) {
            refuse(
                R"(There is no {} to plan for. Give an experiment that has one, or --model NAME --clips "32 clips of 25 s".)",
                experiment.model.source.empty() ? "model" : "dataset");
        }
        const ModelFiles files = locateSizesOn(remote.chosen(), experiment.model, context.monitor());
        std::ranges::for_each(files.notices, context.sink);
        if (!lengths.empty()) {
            return planStatedClips(experiment, files, context);
        }
        const Job job =
            describeJob(experiment, files, context.monitor(), std::bind_front(listClipsAnywhere, remote.chosen()));
        std::ranges::for_each(job.notices, context.sink);
        return reportOnPlan(workloadOf(job), job.choices, context);
    }

    Report planStatedClips(Experiment experiment, const ModelFiles& files, const Context& context) const {
        const ModelSpec spec = withOverrides(readModelSpec(files), experiment.model, experiment.task);
        const StatedClips stated = parseStatedClips(lengths, spec);
        constexpr std::size_t largestLikelyBatch = 512;
        if (file.empty() && stated.clips.size() <= largestLikelyBatch) { // One batch, unless --set says otherwise.
            experiment.train.batch = std::ssize(stated.clips);
            experiment.train.batch = context.withAssignments(experiment).train.batch;
        }
        const ModelPlan model = planModel(experiment, spec, likelyLabels(experiment.task, spec, 0, 0));
        return reportOnPlan(
            {experiment, model, stated.clips, stated.split, runLengthOf(experiment.train, stated.clips.size())},
            automaticChoices(experiment, spec, model.head().labels), context);
    }

    Report reportOnPlan(const Workload& workload, const Choices& choices, const Context& context) const {
        const auto gpu = gpuName.empty() ? std::nullopt : std::optional(gpuNamed(gpuName));
        const auto devices = expectedDevicesOn(remote.chosen(), workload.experiment, gpu, context.monitor());
        const Stopwatch watch;
        const Forecast forecast = forecastOn(workload, devices);
        const double seconds = watch.seconds();
        if (const std::string unused = describeUnusedHead(workload.model.spec, workload.experiment.task);
            !unused.empty()) {
            context.sink(Notice{unused});
        }
        Report report{toJson(forecast), describeForecast(forecast)};
        report.json["choices"] = toJson(choices);
        for (const Choice& choice : choices) {
            report.text += "Chosen: " + describeChoice(choice) + "\n";
        }
        report.json.update({{"steps", workload.length.steps}, {"forecast_seconds", seconds}, {"time", nullptr}});
        if (trial && forecast.fits) {
            const ExpectedTime time = runJob(TrialRequest::of(workload), context.monitor());
            report.json["time"] = {{"seconds", time.seconds}, {"seconds_per_step", time.secondsPerStep}};
            report.text += describeExpectedTime(time) + "\n";
        } else if (const std::string estimate = describeEstimatedTime(forecast); !estimate.empty()) {
            report.text += estimate + " --trial measures it on this machine.\n";
        }
        return report;
    }
};

struct ModelsCommand {
    static inline const CommandInfo info{"models",
                                         "List well-known models with their sizes and licences, and whether each fits",
                                         {"", "--card 3060", "--json"}};
    std::string gpuName;

    void addOptions(CLI::App& parser) {
        parser.add_option("--card", gpuName,
                          "Judge for another GPU: a name such as 4090 or T4, or a size such as 16GiB");
    }

    Report run(const Context& context) const {
        std::vector<std::string> pipelines;
        std::vector<std::string_view> families;
        for (const Architecture* architecture : architectures()) {
            std::ranges::copy(architecture->modelNames(), std::back_inserter(pipelines));
            std::ranges::transform(architecture->families(), std::back_inserter(families), &EncoderFamily::title);
        }
        const auto gpu = gpuName.empty() ? std::nullopt : std::optional(gpuNamed(gpuName));
        Experiment settings;
        settings = context.withAssignments(settings);
        const DeviceChoice device = expectedDevices(settings, gpu).front();
        const std::vector<ModelFit> fits = fitKnownModels(device);
        Report report{{{"pipelines", pipelines}, {"budget_bytes", device.budgetBytes}}};
        for (const ModelFit& fit : fits) {
            report.json["models"].push_back({{"name", fit.model->name},
                                             {"million_weights", (fit.weights + 500'000) / 1'000'000},
                                             {"purpose", fit.model->purpose},
                                             {"licence", fit.model->licence},
                                             {"fine_tune_bytes", fit.fineTuneBytes},
                                             {"off_device_bytes", fit.offDeviceBytes},
                                             {"unstreamed_bytes", fit.residentBytes},
                                             {"frozen_bytes", fit.frozenBytes},
                                             {"fits", fit.fitsFineTuning()},
                                             {"fits_frozen", fit.fitsFrozen()}});
        }
        report.text = fmt::format("torchaudio's pipelines:\n  {}\n\n", fmt::join(pipelines, "\n  ")) +
                      formatTable(tableOf(fits)) +
                      fmt::format("\n{}\nAny other model of these families works too: {}.\n", describeFitBasis(device),
                                  fmt::join(families, ", "));
        return report;
    }
};

struct ProfileCommand {
    static inline const CommandInfo info{
        "profile",
        "Measure the memory and time of a few steps on a job's worst batch",
        {"experiment.toml", "experiment.toml --steps 5 --set memory.strategy=plain --out plain.jsonl"}};
    std::string file;
    std::int64_t steps = defaultProfileSteps;
    std::string out;
    bool force = false;

    void addOptions(CLI::App& parser) {
        addExperimentArgument(parser, file);
        parser.add_option("--steps", steps, "Measure this many steps. Default: 2")->check(CLI::Range(1, 1'000'000'000));
        parser.add_option("--out", out, "Save the memory trace to this file, for `memory` and the window");
    }

    Report run(const Context& context) const {
        const Output output(out, OutputKind::Trace, force, {file});
        const Experiment experiment = context.experimentIn(file);
        if (fs::exists(out)) {
            const Job job = describeJob(experiment, context.monitor());
            requireNoSource(job.dataset.clips, out);
            requireNoSource(job.model, out);
        }
        const Profile profile = runJob(ProfileRequest{experiment, steps}, context.monitor());
        if (!out.empty()) {
            output.write([&](const fs::path& path) { writeTrace(path, profile.timeline); });
        }
        Report report{toJson(profile), describeProfile(profile)};
        if (profile.error) {
            report.json["error"] = toJson(*profile.error);
            report.exitStatus = exitStatus(profile.error->kind);
            report.error = profile.error->message;
        }
        return report;
    }
};

} // namespace

void addPlanningCommands(CommandLine& commands) {
    commands.add<ModelsCommand>();
    commands.add<PlanCommand>();
    commands.add<ProfileCommand>();
}

} // namespace headroom
