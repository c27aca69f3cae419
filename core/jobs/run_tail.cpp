#include "jobs/run_tail.h"

#include "memory/trace/trace_file.h"
#include "runs/event_json.h"

namespace headroom {
namespace {

LineTail tailOf(const fs::path& file, bool withPast) {
    return LineTail(file, withPast || !fs::exists(file) ? 0 : static_cast<std::int64_t>(fs::file_size(file)));
}

} // namespace

RunTail::RunTail(const RunFolder& run, bool withTrace, bool withPast)
    : traceFile_(run.traceFile()), events_(tailOf(run.eventsFile(), withPast)),
      trace_(withTrace ? std::optional(tailOf(traceFile_, withPast)) : std::nullopt) {}

bool RunTail::read(const EventSink& sink, const Monitor& monitor) {
    const auto passOn = [&](const auto& parsed) {
        monitor.check();
        if (parsed) {
            sink(*parsed);
        }
    };
    bool hasGrown = false;
    events_.read([&](const std::string& line) {
        hasGrown = true;
        passOn(parseEventLine(line));
    });
    if (trace_) {
        trace_->read([&](const std::string& line) { passOn(parseTraceLine(line, traceFile_)); });
    }
    return hasGrown;
}

} // namespace headroom
