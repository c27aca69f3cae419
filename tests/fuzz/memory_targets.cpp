#include "fuzz/targets.h"

#include "base/text.h"
#include "memory/doctor/diagnosis_wording.h"
#include "memory/doctor/doctor.h"
#include "memory/trace/trace_export.h"
#include "memory/trace/trace_wording.h"

namespace headroom::test {
namespace {

void useDiagnosis(const Diagnosis& diagnosis) {
    promise(!diagnosis.headline.empty(), "every input gets an answer");
    promise(diagnosis.cause == Cause::Unknown || (!diagnosis.evidence.empty() && !diagnosis.remedies.empty()),
            "a cause comes with evidence and remedies");
    for (const std::string& line : splitList(describeDiagnosis(diagnosis), '\n')) {
        promise(printable(line) == line, "no control character reaches the terminal");
    }
}

void useTimeline(const Timeline& timeline) {
    const std::size_t point = timeline.highest();
    const MemorySample sample = timeline.detailOf(point).sample;
    promise(sample.peakBytes == timeline.points()[point].peakBytes, "a point matches its sample");
    const auto columns = thinned(timeline, 0, timeline.seconds() + 1, 7);
    promise(std::ranges::count(columns, point, &TimelineColumn::highest) == 1, "thinning keeps the peak");
    promise(!(describeOverview(timeline) + formatTable(ownerTable(timeline, sample)) +
              formatTable(summaryDifferenceTable(timeline.detailOf(0).sample.summary, sample.summary)) +
              formatTable(contrastTable(compareTraces(timeline, timeline), "", "")) +
              dumpJson(sampleToJson(timeline, point)))
                 .empty(),
            "a timeline can be shown");
}

} // namespace

void fuzzLog(std::string_view bytes) {
    const Diagnosis whole = diagnoseLog(readLog(bytes));
    useDiagnosis(whole);
    LogReader reader;
    const std::size_t piece = bytes.size() % 61 + 1;
    for (std::size_t first = 0; first < bytes.size(); first += piece) {
        reader.feed(bytes.substr(first, piece));
    }
    promise(toJson(diagnoseLog(reader.finish())) == toJson(whole), "the answer does not depend on the pieces");
}

void fuzzPickle(std::string_view bytes) {
    Snapshot snapshot;
    try {
        snapshot = readSnapshot(std::string(bytes), "input");
    } catch (const Error& refusal) {
        promise(refusal.kind() == ErrorKind::BadInput && std::string_view(refusal.what()).starts_with("input: "),
                "a refusal names the file");
        return;
    }
    useDiagnosis(diagnoseSnapshot(snapshot));
    useTimeline(snapshot.timeline);
}

void fuzzTrace(std::string_view bytes) {
    Timeline timeline;
    timeline.add({TraceHeader{"cpu"}, {{{"a", "b"}, {1}}}, {}, std::string(bytes)});
    if (!timeline.isEmpty()) {
        useTimeline(timeline);
    }
}

} // namespace headroom::test
