#include "jobs/detached.h"

#include "analysis/workspace.h"
#include "base/format.h"
#include "jobs/run_tail.h"
#include "jobs/worker_process.h"
#include "runs/resume.h"
#include "runs/run_folder.h"

namespace headroom {

void startDetached(const TrainRequest& request, const Monitor& monitor) {
    const fs::path& folder = request.folder;
    if (request.mode == TrainRequest::Mode::New) {
        requireFreeFolder(folder);
    } else if (claimantOf(folder)) {
        refuse("{}: is still in use. {}", folder, describeLife(folder));
    }
    const bool isNew = fs::create_directories(folder);
    try {
        runDetached(
            request, folder / processLogName,
            [](const Event& event) { return std::holds_alternative<StartEvent>(event); }, monitor);
    } catch (...) {
        if (std::error_code ignored; isNew && !RunFolder(folder).exists()) {
            fs::remove(folder / processLogName, ignored);
            fs::remove(folder, ignored);
        }
        throw;
    }
}

void followRun(const fs::path& folder, bool withTrace, const EventSink& sink, const Monitor& monitor) {
    const RunFolder run = RunFolder::open(folder);
    RunTail tail(run, withTrace);
    Stopwatch quiet;
    for (bool alive = true; alive;) {
        alive = claimantOf(folder).has_value(); // Checked first, so that its last events are still read.
        if (tail.read(sink, monitor)) {
            quiet.restart();
        }
        if (alive && quiet.seconds() > 1 && secondsSinceWrite(run.eventsFile()) > 30) {
            quiet.restart();
            if (std::string life = describeLife(folder); !life.empty()) {
                life.pop_back();
                sink(Progress{life});
            }
        }
        monitor.check();
        std::this_thread::sleep_for(std::chrono::milliseconds(alive ? 100 : 0));
    }
}

} // namespace headroom
