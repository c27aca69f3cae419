#include "analysis/examination.h"
#include "analysis/log_file.h"
#include "base/format.h"
#include "base/text.h"
#include "commands.h"
#include "memory/doctor/diagnosis_wording.h"
#include "memory/doctor/log_follower.h"
#include "memory/trace/trace_export.h"
#include "memory/trace/trace_wording.h"
#include "on_server.h"
#include "remote/bring.h"
#include "runs/event_json.h"
#include "runs/output.h"

namespace headroom {
namespace {

std::size_t pointAtTime(const Timeline& timeline, double seconds, const char* option) {
    if (!(seconds >= 0 && seconds <= timeline.seconds() + 0.001)) {
        refuse("{} is {}, but the timeline runs from 0 to {:.3f}.", option, seconds, timeline.seconds());
    }
    return timeline.pointAt(seconds);
}

void addSample(Report& report, const Timeline& timeline, std::size_t point) {
    const auto [sample, pass, programs] = timeline.detailOf(point);
    report.json["moment"] = sampleToJson(timeline, point);
    report.text += fmt::format("\n{}\n{}{}\n{}\n{}\n{}", describePoint(timeline, point), describeClips(pass),
                               describeClips(pass).empty() ? "" : "\n", formatTable(kindTable(sample)),
                               formatTable(ownerTable(timeline, sample)), formatTable(surroundingsTable(sample)));
    report.text += programs.empty() ? "" : fmt::format("  Other programs: {}\n", listed(programs));
}

void addDeviceOption(CLI::App& parser, std::optional<int>& device) {
    parser.add_option("--device", device,
                      "The GPU to show from a snapshot, or the rank from a watched script. Default: the one that "
                      "failed, or the fullest");
}

/// The input itself, or a copy of the server's.
std::string inputHere(const std::string& input, const ServerOptions& remote, const Context& context) {
    const auto server = remote.chosen();
    return server ? bringToCache(*server, input, context.monitor()).string() : input;
}

struct MemoryCommand {
    static inline const CommandInfo info{"memory",
                                         "Show where the memory of a run, a profile or a PyTorch snapshot went",
                                         {"runs/first", "runs/first --step 12 --perfetto step.json",
                                          "runs/first --at 300 --since 20", "plain.jsonl --compare auto.jsonl",
                                          "oom.pickle --csv oom.csv"},
                                         SetOption::Ignored};
    std::string source;
    std::optional<std::int64_t> step;
    std::optional<double> at;
    std::optional<double> since;
    std::string other;
    std::string csvFile;
    std::string perfettoFile;
    std::optional<int> device;
    ServerOptions remote;
    bool force = false;

    void addOptions(CLI::App& parser) {
        parser.add_option("SOURCE", source, "A run, a saved profile or a snapshot")->required();
        parser.add_option("--step", step, "Show this step block by block, and export only this step");
        parser.add_option("--at", at, "Show the sample at this time, in seconds. Default: the peak")
            ->excludes("--step");
        parser.add_option("--since", since, "Show what changed in the allocator since this time, in seconds");
        parser.add_option("--compare", other, "Compare with another run, profile or snapshot");
        parser.add_option("--csv", csvFile, "Write every sample of the trace to this file");
        parser.add_option("--perfetto", perfettoFile, "Write the step of the sample shown as a trace for Perfetto");
        addDeviceOption(parser, device);
        remote.addTo(parser, "SOURCE is on this machine, which ssh reaches");
    }

    Report run(const Context& context) const {
        const Output csv(csvFile, OutputKind::Figures, force, {source, other});
        const Output perfetto(perfettoFile, OutputKind::Perfetto, force, {source, other});
        const Timeline timeline = openTimeline(inputHere(source, remote, context), device, context.monitor());
        const Timeline::Range range = chosenRange(timeline);
        const std::size_t point = at ? pointAtTime(timeline, *at, "--at") : timeline.highestIn(range);
        Report report = describe(timeline, range, point, context);
        if (!csvFile.empty()) {
            csv.write([&](const fs::path& file) { exportCsv(file, timeline, range, context.monitor()); });
            report.text += fmt::format("Wrote {}\n", csvFile);
        }
        if (!perfettoFile.empty()) {
            perfetto.write([&](const fs::path& file) {
                exportPerfetto(file, timeline, timeline.stepAround(point), context.monitor());
            });
            report.text += fmt::format("Wrote {}\n", perfettoFile);
        }
        return report;
    }

    Timeline::Range chosenRange(const Timeline& timeline) const {
        const auto range = step ? timeline.rangeOfStep(*step) : timeline.whole();
        if (!range) {
            refuse("{}: has no step {}. Its last is {}.", source, *step, timeline.points().back().step);
        }
        return *range;
    }

    Report describe(const Timeline& timeline, const Timeline::Range& range, std::size_t point,
                    const Context& context) const {
        if (since > timeline.points()[point].seconds) {
            refuse("--since is {}, which is after the sample shown, at {:.3f}. Give an earlier time, or a later --at.",
                   *since, timeline.points()[point].seconds);
        }
        const AllocatorSummary before =
            since ? timeline.detailOf(pointAtTime(timeline, *since, "--since")).sample.summary : AllocatorSummary();
        Report report{overviewToJson(timeline), describeOverview(timeline)};
        if (!other.empty()) {
            const auto contrasts = compareTraces(timeline, openTimeline(other, std::nullopt, context.monitor()));
            report.json["comparison"] = toJson(contrasts);
            report.text = formatTable(contrastTable(contrasts, source, other));
            return report;
        }
        if (step) {
            report.json["course"] = courseToJson(timeline, range);
            report.text = formatTable(courseTable(timeline, range));
        }
        addSample(report, timeline, point);
        const AllocatorSummary now = timeline.detailOf(point).sample.summary;
        report.json["difference"] = since ? toJson(now, before) : Json();
        report.text += "\n" + formatTable(since ? summaryDifferenceTable(before, now) : summaryTable(now));
        return report;
    }
};

struct DoctorCommand {
    static inline const CommandInfo info{
        "doctor",
        "Name the cause of an out-of-memory error, in any PyTorch script or in a run",
        {"slurm-1234.out", "train.log --follow", "- < notebook.ipynb", "oom.pickle", "runs/first --json"},
        SetOption::Ignored};
    std::string input;
    std::optional<int> device;
    bool follow = false;
    ServerOptions remote;

    void addOptions(CLI::App& parser) {
        parser.add_option("INPUT", input, "A log, a memory snapshot, a run, or - for standard input")->required();
        addDeviceOption(parser, device);
        parser
            .add_flag("--follow", follow, "Keep reading a log as it grows, and show each new diagnosis, until Ctrl+C")
            ->excludes("--device");
        remote.addTo(parser, "INPUT is on this machine, which ssh reaches");
        parser.get_option("--host")->excludes("--follow");
    }

    Diagnosis followLog(const Context& context) const {
        if (!isReadAsLog(input)) {
            refuse(
                "{}: is not a log, so it cannot be followed. Leave out --follow; for a run, use `headroom-cli follow`.",
                input);
        }
        LogFollower follower(input);
        context.sink(Notice{
            fmt::format("Following {}. Press Ctrl+C to stop.", input == "-" ? "standard input" : printable(input))});
        std::string told;
        follower.follow(context.monitor(), [&](const Diagnosis& diagnosis) {
            const bool hasNews = diagnosis.cause != Cause::Unknown || !diagnosis.evidence.empty();
            if (std::string text = hasNews ? "\n" + describeDiagnosis(diagnosis) : "No failure so far."; text != told) {
                told = std::move(text);
                context.sink(Notice{told});
            }
        });
        return follower.diagnosis();
    }

    Report run(const Context& context) const {
        const Examination examination = follow ? Examination{followLog(context)}
                                               : examine(inputHere(input, remote, context), device, context.monitor());
        Report report{toJson(examination.diagnosis), describeDiagnosis(examination.diagnosis)};
        report.json["reports"] = toJson(examination.incidents);
        report.json["warnings"] = Json::array();
        for (const Alarm& alarm : examination.alarms) {
            report.json["warnings"].push_back(toJson(Event(alarm)));
        }
        return report;
    }
};

} // namespace

void addMemoryCommands(CommandLine& commands) {
    commands.add<MemoryCommand>();
    commands.add<DoctorCommand>();
}

} // namespace headroom
