#include "analysis/examination.h"
#include "base/format.h"
#include "base/text.h"
#include "commands.h"
#include "memory/doctor/diagnosis_wording.h"
#include "memory/trace/trace_export.h"
#include "memory/trace/trace_wording.h"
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

Timeline::Range chosenRange(const Timeline& timeline, const Invocation& invocation) {
    const auto step = invocation.timeline.step;
    const auto range = step ? timeline.rangeOfStep(*step) : timeline.whole();
    if (!range) {
        refuse("{}: has no step {}. Its last is {}.", invocation.subject, *step, timeline.points().back().step);
    }
    return *range;
}

void addSample(Report& report, const Timeline& timeline, std::size_t point) {
    const auto [sample, pass, programs] = timeline.detailOf(point);
    report.json["moment"] = sampleToJson(timeline, point);
    report.text += fmt::format("\n{}\n{}{}\n{}\n{}\n{}", describePoint(timeline, point), describeClips(pass),
                               pass.clips.empty() ? "" : "\n", formatTable(kindTable(sample)),
                               formatTable(ownerTable(timeline, sample)), formatTable(surroundingsTable(sample)));
    report.text += programs.empty() ? "" : fmt::format("  Other programs: {}\n", listed(programs));
}

} // namespace

Report memoryCommand(const Invocation& invocation) {
    const auto& chosen = invocation.timeline;
    const Output csv(chosen.csv, OutputKind::Figures, invocation.force, {invocation.subject, chosen.compare});
    const Output perfetto(chosen.perfetto, OutputKind::Perfetto, invocation.force,
                          {invocation.subject, chosen.compare});
    const Timeline timeline = openTimeline(invocation.subject, invocation.device, invocation.monitor());
    const Timeline::Range range = chosenRange(timeline, invocation);
    const std::size_t point = chosen.at ? pointAtTime(timeline, *chosen.at, "--at") : timeline.highestIn(range);
    if (chosen.since > timeline.points()[point].seconds) {
        refuse("--since is {}, which is after the moment shown, at {:.3f}. Give an earlier time, or a later --at.",
               *chosen.since, timeline.points()[point].seconds);
    }
    const AllocatorSummary before =
        chosen.since ? timeline.detailOf(pointAtTime(timeline, *chosen.since, "--since")).sample.summary
                     : AllocatorSummary();
    Report report{overviewToJson(timeline), describeOverview(timeline)};
    if (!chosen.compare.empty()) {
        const auto contrasts =
            compareTraces(timeline, openTimeline(chosen.compare, std::nullopt, invocation.monitor()));
        report.json["comparison"] = toJson(contrasts);
        report.text = formatTable(contrastTable(contrasts, invocation.subject, chosen.compare));
    } else {
        if (chosen.step) {
            report.json["course"] = courseToJson(timeline, range);
            report.text = formatTable(courseTable(timeline, range));
        }
        addSample(report, timeline, point);
        const AllocatorSummary now = timeline.detailOf(point).sample.summary;
        report.json["difference"] = chosen.since ? toJson(now, before) : Json();
        report.text += "\n" + formatTable(chosen.since ? summaryDifferenceTable(before, now) : summaryTable(now));
    }
    if (!chosen.csv.empty()) {
        csv.write([&](const fs::path& file) { exportCsv(file, timeline, range, invocation.monitor()); });
        report.text += fmt::format("Wrote {}\n", chosen.csv);
    }
    if (!chosen.perfetto.empty()) {
        perfetto.write([&](const fs::path& file) {
            exportPerfetto(file, timeline, timeline.stepAround(point), invocation.monitor());
        });
        report.text += fmt::format("Wrote {}\n", chosen.perfetto);
    }
    return report;
}

Report doctorCommand(const Invocation& invocation) {
    const Examination examination = examine(invocation.subject, invocation.device, invocation.monitor());
    Report report{toJson(examination.diagnosis), describeDiagnosis(examination.diagnosis)};
    report.json["reports"] = toJson(examination.incidents);
    report.json["warnings"] = Json::array();
    for (const Alarm& alarm : examination.alarms) {
        report.json["warnings"].push_back(toJson(Event(alarm)));
    }
    return report;
}

} // namespace headroom
