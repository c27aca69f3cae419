#include "base/format.h"
#include "base/system.h"
#include "commands.h"

#include "experiment/experiment_file.h"
#include "run/demo.h"
#include "run/event_json.h"
#include "run/run_folder.h"
#include "run/training.h"
#include "run/wording.h"
#include "study/detached.h"
#include "study/run_tables.h"

namespace headroom {
namespace {

Report reportOnRun(const RunSummary& summary, const fs::path& folder, Strategy strategy) {
    Report report{{{"run", folder.string()}, {"validation", nullptr}, {"test", nullptr}}};
    report.json.update(toJson(summary));
    report.text = describeResults(summary, folder);
    if (summary.status != RunStatus::Finished) {
        const ErrorKind kind = summary.error ? summary.error->kind : ErrorKind::Interrupted;
        report.exitStatus = exitStatus(kind);
        report.error = summary.error ? summary.error->message : "";
        if (kind == ErrorKind::OutOfMemory) {
            report.text += fmt::format("For the evidence and the remedies: headroom-cli doctor {}\n", folder);
        }
        if (kind != ErrorKind::Internal) {
            report.text += fmt::format(
                "To go on: headroom-cli resume {}{}\n", folder,
                kind == ErrorKind::OutOfMemory && strategy == Strategy::Plain ? " --set memory.strategy=auto" : "");
        }
    }
    return report;
}

Report reportOnDetached(const fs::path& folder) {
    return {{{"run", folder.string()},
             {"status", stateName(readRunEntry(folder, {}).state)},
             {"log", (folder / processLogName).string()}},
            fmt::format("{0} is in a process of its own.\nTo watch it: headroom-cli follow {0}\nTo stop it: "
                        "headroom-cli stop {0}\n",
                        folder)};
}

Report trainFromFile(const fs::path& file, const Invocation& invocation, const fs::path& runs) {
    const Experiment experiment = invocation.experimentIn(file);
    const fs::path folder = invocation.out.empty() ? nextNumbered(runs, file.stem()) : fs::path(invocation.out);
    if (invocation.detach) {
        startDetached(experiment, folder, invocation.monitor());
        return reportOnDetached(folder);
    }
    const auto train = invocation.resumeIfExists ? trainOrResumeRun : trainRun;
    return reportOnRun(train(experiment, folder, invocation.sink, invocation.control), folder,
                       experiment.memory.strategy);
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
    if (invocation.detach) {
        resumeDetached(run.root(), invocation.assignments, invocation.monitor());
        return reportOnDetached(run.root());
    }
    const Experiment settings = invocation.withAssignments(loadExperiment(run.experimentFile()));
    return reportOnRun(resumeRun(settings, run.root(), invocation.sink, invocation.control), run.root(),
                       settings.memory.strategy);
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
                    fmt::format("{0}: is dead: its process ended without a word. To go on: headroom-cli resume {0}",
                                invocation.subject));
    }
    return reportOnRun(*summary, invocation.subject, Strategy::Auto);
}

Report demoCommand(const Invocation& invocation) {
    const fs::path folder = invocation.subject.empty() ? demoFolder() : resolvePath(invocation.subject);
    const fs::path file = makeDemo(folder, invocation.monitor());
    Report report = trainFromFile(file, invocation, folder / "runs");
    report.json["experiment"] = file.string();
    report.text += fmt::format("The speech was synthetic. The experiment is {}\n", file);
    return report;
}

} // namespace headroom
