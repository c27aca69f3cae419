#pragma once

#include "base/json.h"
#include "experiment/experiment.h"
#include "run/run_control.h"

namespace headroom {

/// The command line, parsed.
struct Invocation {
    std::string subject; ///< The first argument: data, a model, an experiment or a run.
    std::vector<std::string> audio;
    std::string out;
    std::string taps;
    std::string model;
    std::string clips;
    std::string card;
    bool trial = false;
    std::optional<std::int64_t> steps;
    std::optional<int> device; ///< Of a snapshot.
    struct {
        std::optional<std::int64_t> step;
        std::optional<double> at;
        std::optional<double> since;
        std::string compare;
        std::string csv;
        std::string perfetto;
    } timeline;
    std::vector<std::string> assignments;
    EventSink sink;
    const RunControl& control;

    [[nodiscard]] Monitor monitor() const { return monitorOf(sink, control); }
    /// `experiment` with every --set applied. Their relative paths start at `folder`.
    [[nodiscard]] Experiment withAssignments(Experiment experiment, const std::filesystem::path& folder = ".") const;
    /// The same for the experiment in a file.
    [[nodiscard]] Experiment experimentIn(const std::filesystem::path& file) const;
};

/// A command's result, for programs and for people.
struct Report {
    Json json;
    std::string text;
    int exitStatus = 0;
    std::string error; ///< Of a run that started and then failed.
};

/// Refuses to replace a file that does not begin with `opening`, as an earlier export of the same kind would.
void requireOwnExport(const std::filesystem::path& file, std::string_view opening);

Report inspectCommand(const Invocation& invocation);
Report featuresCommand(const Invocation& invocation);
Report predictCommand(const Invocation& invocation);
Report planCommand(const Invocation& invocation);
Report profileCommand(const Invocation& invocation);
Report memoryCommand(const Invocation& invocation);
Report doctorCommand(const Invocation& invocation);
Report trainCommand(const Invocation& invocation);
Report resumeCommand(const Invocation& invocation);
Report demoCommand(const Invocation& invocation);

} // namespace headroom
