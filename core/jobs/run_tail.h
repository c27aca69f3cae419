#pragma once

#include "runs/events.h"
#include "runs/run_folder.h"

namespace headroom {

/// Reads the events of a run folder as they are written, each once.
class RunTail {
public:
    /// With `withTrace`, the chunks of the trace come too. Without `withPast`, it starts where the files end now.
    RunTail(const RunFolder& run, bool withTrace, bool withPast = true);

    /// Gives what is new, and returns whether the events' file had any of it.
    bool read(const EventSink& sink, const Monitor& monitor);

private:
    fs::path traceFile_;
    LineTail events_;
    std::optional<LineTail> trace_;
};

} // namespace headroom
