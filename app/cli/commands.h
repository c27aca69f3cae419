#pragma once

#include "analysis/cross_validation.h"
#include "analysis/probe.h"
#include "analysis/rate_finder.h"
#include "analysis/score_sheet.h"
#include "base/json.h"
#include "experiment/experiment.h"
#include "jobs/sbatch.h"
#include "runs/run_control.h"

namespace headroom {

/// The command line, parsed.
struct Invocation {
    std::string subject; ///< The first argument: data, a model, an experiment or a run.
    std::vector<std::string> audio;
    std::string out;
    std::string taps;
    std::string evaluated; ///< The data of `evaluate`.
    std::vector<std::string> labelMap;
    std::string model;
    std::string clips;
    std::string gpu;
    bool force = false;
    bool withTrained = false;
    bool trial = false;
    bool resumeIfExists = false;
    bool detach = false;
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
    struct {
        std::optional<std::size_t> rows;
        std::string where;
        std::string finding;
        std::string sort;
        bool descending = false;
        std::string clip;
        std::string wav;

        std::optional<double> maxSeconds;
        std::string findUnder;
        std::vector<std::string> fixes;
        std::vector<std::string> exclude;
        std::vector<std::string> relabel;
        std::vector<std::string> merge;
        std::vector<std::string> restore;
        std::vector<std::string> undo;
    } data;
    struct {
        std::size_t clips = defaultProbeClips;
        RateRange rates;
        bool apply = false;
        FoldDesign design;
        std::string split;
        std::size_t worst = 10;
        std::string cell;
        std::vector<std::string> sources;
        std::vector<std::string> files;
        std::string note;

        std::string workspace = "runs";
        bool later = false;
        bool run = false;
        bool stop = false;
        bool retry = false;
        std::vector<std::int64_t> remove;
    } study;
    struct {
        std::vector<std::string> subjects;
        std::string torch;
        std::vector<std::string> clear;
        bool prepare = false;
    } setup;
    SlurmRequest slurm;
    std::vector<std::string> assignments;
    EventSink sink;
    const RunControl& control;

    [[nodiscard]] Monitor monitor() const { return monitorOf(sink, control); }
    /// `experiment` with every --set applied. Their relative paths start at `folder`.
    [[nodiscard]] Experiment withAssignments(Experiment experiment, const std::filesystem::path& folder = ".") const;
    /// The same for the experiment in a file.
    [[nodiscard]] Experiment experimentIn(const std::filesystem::path& file) const;
    /// The subject if it is an experiment, and otherwise one with the subject as its data.
    [[nodiscard]] Experiment experimentOfData() const;
};

/// A command's result, for programs and for people.
struct Report {
    Json json;
    std::string text;
    int exitStatus = 0;
    std::string error; ///< Of a run that started and then failed.
};

Report inspectCommand(const Invocation& invocation);
Report fixCommand(const Invocation& invocation);
Report splitCommand(const Invocation& invocation);
Report featuresCommand(const Invocation& invocation);
Report predictCommand(const Invocation& invocation);
Report evaluateCommand(const Invocation& invocation);
Report exportCommand(const Invocation& invocation);
Report modelsCommand(const Invocation& invocation);
Report planCommand(const Invocation& invocation);
Report profileCommand(const Invocation& invocation);
Report memoryCommand(const Invocation& invocation);
Report doctorCommand(const Invocation& invocation);
Report trainCommand(const Invocation& invocation);
Report resumeCommand(const Invocation& invocation);
Report sbatchCommand(const Invocation& invocation);
Report demoCommand(const Invocation& invocation);
Report probeCommand(const Invocation& invocation);
Report findRateCommand(const Invocation& invocation);
Report crossValidateCommand(const Invocation& invocation);
Report scoresCommand(const Invocation& invocation);
Report compareCommand(const Invocation& invocation);
Report sweepCommand(const Invocation& invocation);
Report queueCommand(const Invocation& invocation);
Report runsCommand(const Invocation& invocation);
Report followCommand(const Invocation& invocation);
Report stopCommand(const Invocation& invocation);
Report reportCommand(const Invocation& invocation);
Report duplicateCommand(const Invocation& invocation);
Report noteCommand(const Invocation& invocation);
Report trashCommand(const Invocation& invocation);
Report keysCommand(const Invocation& invocation);
Report examplesCommand(const Invocation& invocation);
Report systemCommand(const Invocation& invocation);
Report fetchCommand(const Invocation& invocation);
Report cachesCommand(const Invocation& invocation);

/// The intervals, and the tables by class and by speaker.
std::string describeSheet(const ScoreSheet& sheet);

} // namespace headroom
