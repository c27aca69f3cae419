#include "jobs/detached.h"

#include "base/format.h"
#include "base/system.h"
#include "experiment/experiment_file.h"
#include "runs/event_json.h"
#include "runs/folder_claim.h"
#include "runs/run_folder.h"
#include "worker/training.h"
#include "analysis/workspace.h"
#include "memory/trace/trace_file.h"

#include <csignal>

namespace headroom {
namespace {

std::vector<std::string> commandOf(std::vector<std::string> words) {
    words.insert(words.begin(), programFolder() / "headroom-cli");
    words.emplace_back("--json");
    return words;
}

Failure failureOfCommand(int status, const fs::path& answer) {
    if (status == exitStatus(ErrorKind::Interrupted)) {
        return {ErrorKind::Interrupted, "Stopped on request."};
    }
    try {
        const Json error = readJsonObject(answer).at("error");
        return {errorKindNamed(error.at("kind").get<std::string>()), error.at("message")};
    } catch (const std::exception&) {
        return {ErrorKind::Internal, fmt::format("Its process {}.", describeExit(status))};
    }
}

fs::path ownScratchFile(const fs::path& folder, std::string_view ending) {
    return folder / fmt::format(".detached-{}{}", threadId(), ending);
}

/// Until the process has written an event of its own.
void launchRun(std::vector<std::string> words, const fs::path& folder, const Monitor& monitor) {
    const auto sizeOfEvents = [events = RunFolder(folder).eventsFile()] {
        std::error_code absent;
        const std::uintmax_t size = fs::file_size(events, absent);
        return absent ? 0 : size;
    };
    const std::uintmax_t before = sizeOfEvents();
    monitor.report({"Starting a process of its own"});
    CommandProcess process(std::move(words), ownScratchFile(folder, ".json"), folder / processLogName);
    const auto isUnderWay = [&] {
        return sizeOfEvents() > before && claimantOf(folder).value_or(Claimant()).process == process.id();
    };
    if (const auto failure = process.await(isUnderWay, monitor)) {
        throw Error(failure->kind, failure->message);
    }
}

} // namespace

CommandProcess::CommandProcess(std::vector<std::string> words, fs::path answer, const fs::path& log)
    : answer_(std::move(answer)), child_(commandOf(std::move(words)), {answer_, log, !log.empty()}) {}

CommandProcess::~CommandProcess() {
    std::error_code ignored;
    fs::remove(answer_, ignored);
}

std::optional<Failure> CommandProcess::await(const std::function<bool()>& reached, const Monitor& monitor) {
    bool stopped = false;
    while (!child_.status()) {
        if (!stopped && monitor.stopRequested && monitor.stopRequested()) {
            stopped = true;
            child_.signal(SIGUSR1); // Unlike a second SIGTERM, it never cuts a save short.
        }
        if (!stopped && reached()) {
            return std::nullopt;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    const int status = child_.wait();
    if (status == 0) {
        return std::nullopt;
    }
    return failureOfCommand(stopped && status < 0 ? exitStatus(ErrorKind::Interrupted) : status, answer_);
}

void startDetached(const Experiment& experiment, const fs::path& folder, const Monitor& monitor) {
    requireComplete(experiment);
    requireFreeFolder(folder);
    const bool isNew = fs::create_directories(folder);
    const fs::path request = ownScratchFile(folder, ".toml");
    std::error_code ignored;
    try {
        writeAtomically(request, experimentText(experiment));
        launchRun({"train", fs::absolute(request), "--out", resolvePath(folder)}, folder, monitor);
        fs::remove(request, ignored);
    } catch (...) {
        fs::remove(request, ignored);
        if (isNew && !RunFolder(folder).exists()) {
            fs::remove(folder / processLogName, ignored);
            fs::remove(folder, ignored);
        }
        throw;
    }
}

void resumeDetached(const fs::path& folder, const std::vector<std::string>& assignments, const Monitor& monitor) {
    std::vector<std::string> words{"resume", resolvePath(RunFolder::open(folder).root())};
    if (claimantOf(folder)) {
        refuse("{}: is not at rest. {}", folder, describeLife(folder));
    }
    std::ranges::transform(assignments, std::back_inserter(words),
                           [](const std::string& own) { return "--set=" + own; });
    launchRun(words, folder, monitor);
}

void followRun(const fs::path& folder, bool withTrace, const EventSink& sink, const Monitor& monitor) {
    const RunFolder run = RunFolder::open(folder);
    LineTail events(run.eventsFile());
    LineTail trace(run.traceFile());
    const auto passOn = [&](const auto& parsed) {
        monitor.check();
        if (parsed) {
            sink(*parsed);
        }
    };
    Stopwatch quiet;
    for (bool alive = true; alive;) {
        alive = claimantOf(folder).has_value(); // First, so that its last words are read.
        events.read([&](const std::string& line) {
            quiet.restart();
            passOn(parseEventLine(line));
        });
        if (withTrace) {
            trace.read([&](const std::string& line) { passOn(parseTraceLine(line, run.traceFile())); });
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
