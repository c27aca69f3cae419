#include "base/format.h"
#include "base/system.h"
#include "commands.h"
#include "runs/stored_caveats.h"

#include "analysis/run_tables.h"
#include "base/paths.h"
#include "experiment/experiment_file.h"
#include "jobs/detached.h"
#include "jobs/worker_process.h"
#include "runs/event_json.h"
#include "runs/output.h"
#include "runs/run_folder.h"
#include "runs/wording.h"
#include "setup/demo.h"

namespace headroom {
namespace {

Report reportOnRun(const RunSummary& summary, const fs::path& folder, Strategy strategy) {
    Report report{{{"run", folder.string()}, {"validation", nullptr}, {"test", nullptr}}};
    report.json.update(toJson(summary));
    const Caveats caveats = headlineCaveats(RunFolder(folder), summary);
    report.json["caveats"] = toJson(caveats);
    report.text = describeResults(summary, folder) + describeCaveats(caveats);
    if (summary.status != RunStatus::Finished) {
        const ErrorKind kind = summary.error ? summary.error->kind : ErrorKind::Interrupted;
        report.exitStatus = exitStatus(kind);
        report.error = summary.error ? summary.error->message : "";
        if (kind == ErrorKind::OutOfMemory) {
            report.text += fmt::format("For the evidence and the remedies: headroom-cli doctor {}\n",
                                       shellQuoted(folder.string()));
        }
        if (kind != ErrorKind::Internal) {
            report.text += fmt::format(
                "To go on: headroom-cli resume {}{}\n", shellQuoted(folder.string()),
                kind == ErrorKind::OutOfMemory && strategy == Strategy::Plain ? " --set memory.strategy=auto" : "");
        }
    }
    return report;
}

Report reportOnDetached(const fs::path& folder) {
    return {{{"run", folder.string()},
             {"status", stateName(readRunEntry(folder, {}).state)},
             {"log", (folder / processLogName).string()}},
            fmt::format("{0} is in a process of its own.\nTo watch it: headroom-cli follow {1}\nTo stop it: "
                        "headroom-cli stop {1}\n",
                        folder, shellQuoted(folder.string()))};
}

/// Of rank 0, if a launcher started this process. No other rank returns.
std::optional<RankPlace> takePlace(const Experiment& experiment, const Invocation& invocation) {
    std::optional<RankPlace> place = placeFromLauncher();
    if (place && invocation.detach) {
        refuse("--detach cannot be used under torchrun or srun, which watch the ranks themselves. Leave it out.");
    }
    if (place) {
        invocation.sink(Notice{fmt::format("Rank {} of {} meets the others at {}:{}.", place->rank, place->ranks,
                                           place->address, place->port)});
    }
    if (place && place->rank > 0) {
        std::_Exit(
            runJob(RankRequest{experiment, *place}, invocation.sink, invocation.control)); // Rank 0 speaks for the run.
    }
    return place;
}

Report train(const TrainRequest& request, const Invocation& invocation) {
    if (invocation.detach) {
        startDetached(request, invocation.monitor());
        return reportOnDetached(request.folder);
    }
    return reportOnRun(runJob(request, invocation.sink, invocation.control), request.folder,
                       request.experiment.memory.strategy);
}

Report trainFromFile(const fs::path& file, const Invocation& invocation, const fs::path& runs) {
    if (file.empty() && invocation.assignments.empty()) {
        refuse("Name an experiment, or give its keys with --set. `headroom-cli examples` lists some to start from.");
    }
    static const Experiment blank; // GCC 12 warns wrongly of a temporary one.
    const Experiment experiment = file.empty() ? invocation.withAssignments(blank) : invocation.experimentIn(file);
    const auto place = takePlace(experiment, invocation);
    const fs::path folder =
        invocation.out.empty() ? nextNumbered(runs, file.empty() ? "run" : file.stem()) : fs::path(invocation.out);
    return train({experiment, folder,
                  invocation.resumeIfExists ? TrainRequest::Mode::NewOrResume : TrainRequest::Mode::New, place},
                 invocation);
}

} // namespace

Report trainCommand(const Invocation& invocation) {
    return trainFromFile(invocation.subject, invocation, "runs");
}

Report resumeCommand(const Invocation& invocation) {
    if (isCrossValidation(invocation.subject)) {
        if (invocation.detach) {
            refuse("{}: is a cross-validation, which `resume` cannot detach. Leave out --detach.", invocation.subject);
        }
        Invocation own = invocation;
        own.out = invocation.subject;
        own.subject = RunFolder(invocation.subject).experimentFile();
        own.study.design = foldDesignOf(invocation.subject);
        return crossValidateCommand(own);
    }
    const RunFolder run = RunFolder::open(invocation.subject);
    const Experiment settings = invocation.withAssignments(loadExperiment(run.experimentFile()));
    return train({settings, run.root(), TrainRequest::Mode::Resume, takePlace(settings, invocation)}, invocation);
}

Report sbatchCommand(const Invocation& invocation) {
    const auto variants =
        variantsOf(invocation.experimentIn(invocation.subject), parseVariations(invocation.study.design.varied),
                   resolvePath(invocation.subject).parent_path());
    SlurmRequest request = invocation.slurm;
    request.runs = invocation.study.workspace;
    std::vector<std::string> inputs = variants.front().experiment.data.sources;
    inputs.push_back(invocation.subject);
    Output(resolvePath(invocation.out), OutputKind::Sbatch, invocation.force, inputs).write([&](const fs::path& file) {
        writeSbatch(file, variants, request);
    });
    return {{{"script", invocation.out}, {"runs", variants.size()}},
            describeSbatch(invocation.out, variants.size()) + "\n"};
}

Report followCommand(const Invocation& invocation) {
    std::optional<RunSummary> summary;
    followRun(
        invocation.subject, false,
        [&](const Event& event) {
            if (const auto* end = std::get_if<EndEvent>(&event)) {
                summary = end->summary;
            } else if (std::holds_alternative<StartEvent>(event)) {
                summary.reset();
            }
            invocation.sink(event);
        },
        invocation.monitor());
    if (!summary) {
        throw Error(ErrorKind::Internal,
                    fmt::format("{0}: is dead: its process ended without a word. To go on: headroom-cli resume {1}",
                                invocation.subject, shellQuoted(invocation.subject)));
    }
    return reportOnRun(*summary, invocation.subject, Strategy::Auto);
}

Report demoCommand(const Invocation& invocation) {
    const fs::path folder = invocation.subject.empty() ? demoFolder() : resolvePath(invocation.subject);
    const fs::path file = makeDemo(folder, invocation.monitor());
    if (invocation.setup.prepare) {
        return {{{"experiment", file}}, file.string() + "\n"};
    }
    Report report = trainFromFile(file, invocation, folder / "runs");
    report.json["experiment"] = file.string();
    report.text += fmt::format("The speech was synthetic. The experiment is {}\n", file);
    return report;
}

} // namespace headroom
