#include "remote/served_job.h"

#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "remote/slurm_job.h"
#include "runs/event_json.h"
#include "runs/folder_claim.h"
#include "runs/run_folder.h"
#include "runs/server_record.h"
#include "scripts/watching.h"

#include <fstream>

namespace headroom {
namespace {

constexpr std::array<std::string_view, 4> wishNames{"run", "pause", "stop", "kill"};

Json jsonLineOf(const fs::path& file) {
    return Json::parse(firstLineOf(file), nullptr, false);
}

std::string lastWordsOf(const fs::path& folder) {
    const auto log = versionOf(folder, processLogName);
    const std::int64_t from = log ? std::max<std::int64_t>(log->size - kibibyte, 0) : 0;
    const std::vector<std::string> lines = splitList(readRange(folder / processLogName, from, kibibyte), '\n');
    return lines.empty() ? "" : printable(lines.back());
}

std::optional<Failure> failureOf(const JobFolder& job) {
    if (const Json outcome = jsonLineOf(job.outcomeFile()); outcome.is_object()) {
        return outcome.empty()
                   ? std::nullopt
                   : std::optional(Failure{errorKindNamed(outcome.value("kind", "")), outcome.value("message", "")});
    }
    const std::string words = lastWordsOf(job.run);
    if (fs::exists(job.own)) {
        return Failure{
            ErrorKind::DeviceFailure,
            fmt::format("The run's process ended unexpectedly, as when it is killed{}. {}",
                        words.empty() ? "" : " (" + words + ")",
                        holdsRecord(job.run) ? "Resume the run to continue from its last checkpoint." : "Try again.")};
    }
    constexpr std::string_view prefix = "error: ";
    return holdsRecord(job.run) ? std::nullopt
                                : std::optional(Failure{ErrorKind::BadInput,
                                                        words.substr(words.starts_with(prefix) ? prefix.size() : 0)});
}

JobState stateOf(const JobFolder& job) {
    JobState state{claimantOf(job.own) || isScriptAlive(job.run), job.wish()};
    if (state.isAlive) {
        if (const Json activity = jsonLineOf(job.activityFile()); activity.is_object()) {
            state.activity = {activity.at("activity"), activity.at("done"), activity.at("total"), activity.at("bytes")};
        }
    } else if (const std::string id = firstLineOf(job.slurmFile()); !id.empty() && !fs::exists(job.outcomeFile())) {
        state.activity = waitingOfSlurmJob(job, id);
        state.isAlive = state.activity.has_value();
    }
    state.failure = state.isAlive ? std::nullopt : failureOf(job);
    return state;
}

void passOn(JobWish wish, const JobFolder& job) {
    if (fs::exists(job.own) && (job.wish() < JobWish::Stop || wish > job.wish())) {
        writeAtomically(job.wishFile(), wishNames.at(static_cast<std::size_t>(wish)));
    }
    if (wish < JobWish::Stop || claimantOf(job.own) || requestStop(job.run)) {
        return;
    }
    if (const std::string id = firstLineOf(job.slurmFile()); !id.empty() && !fs::exists(job.outcomeFile())) {
        cancelSlurmJob(job, id);
        job.writeOutcome(stoppedOnRequest());
    }
}

void startKeeper(const JobFolder& job) {
    ChildProcess keeper({programFolder() / "headroom-cli", "serve", job.run},
                        {.output = "/dev/null", .errors = job.run / processLogName, .detached = true});
    while (!claimantOf(job.own) && !keeper.status()) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
}

void addFilesOf(FolderNews& news, bool withWeights) {
    const RunFolder run(news.root);
    // The events come first, so that every file which they tell of is listed after them.
    const auto events = versionOf(run.root(), run.eventsFile().filename());
    std::error_code gone;
    for (fs::recursive_directory_iterator entry(run.root(), gone), end; !gone && entry != end; entry.increment(gone)) {
        const fs::path& path = entry->path();
        const std::string name = path.lexically_relative(run.root());
        const bool isOfCheckpoints = path.parent_path() == run.checkpoints();
        std::error_code ignored;
        if (path.filename().native().starts_with('.') || path == run.eventsFile() ||
            (isOfCheckpoints && !withWeights && path.extension() != ".json")) {
            entry.disable_recursion_pending();
        } else if (isOfCheckpoints && entry->is_symlink(ignored)) {
            news.checkpointLinks.emplace_back(path.filename(), fs::read_symlink(path, ignored));
        } else if (const auto file = versionOf(run.root(), name)) {
            news.files.push_back(*file);
        }
    }
    if (events) {
        news.files.push_back(*events);
    }
}

} // namespace

void makePrivateFolder(const fs::path& folder) {
    if (fs::create_directories(folder)) {
        std::error_code ignored; // Some disks have no permissions.
        fs::permissions(folder, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove, ignored);
    }
}

std::string firstLineOf(const fs::path& file) {
    std::string line;
    std::getline(std::ifstream(file), line);
    return line;
}

JobWish JobFolder::wish() const {
    const auto* found = std::ranges::find(wishNames, firstLineOf(wishFile()));
    return found == wishNames.end() ? JobWish::Run : static_cast<JobWish>(found - wishNames.begin());
}

void JobFolder::writeActivity(const std::optional<Progress>& activity) const {
    // A reader that finds half of it, or none on a full disk, only misses a progress bar.
    std::ofstream(activityFile()) << dumpJson(activity ? Json{{"activity", activity->activity},
                                                              {"done", activity->done},
                                                              {"total", activity->total},
                                                              {"bytes", activity->inBytes}}
                                                       : Json());
}

void JobFolder::writeOutcome(const std::optional<Failure>& failure) const {
    writeAtomically(outcomeFile(), dumpJson(failure ? toJson(*failure) : Json::object()));
}

void startServedRun(const TrainOrder& order) {
    const JobFolder job(order.folder);
    Experiment experiment = order.resumesWith ? RunFolder::open(job.run).experiment() : order.experiment;
    for (const std::string& assignment : order.resumesWith.value_or(std::vector<std::string>())) {
        applyAssignment(experiment, assignment, job.run);
    }
    makePrivateFolder(job.run.parent_path());
    fs::create_directories(job.own);
    const FileLock starting(job.own / "start.lock");
    starting.lock();
    if (firstLineOf(job.attemptFile()) == order.attempt) {
        return;
    }
    if (stateOf(job).isAlive) {
        refuse("{}: is still running. Stop it first.", job.run);
    }
    for (const fs::path& file : {job.wishFile(), job.activityFile(), job.outcomeFile(), job.slurmFile()}) {
        fs::remove(file);
    }
    writeAtomically(job.experimentFile(), experimentText(order.usesSlurm ? inAllocation(experiment) : experiment));
    writeAtomically(job.attemptFile(), order.attempt);
    try {
        order.usesSlurm ? submitSlurmJob(job, experiment.device, order.sbatchOptions) : startKeeper(job);
    } catch (...) {
        job.writeOutcome(currentFailure()); // It then reaches the user even if this link is lost.
    }
}

void startServedWatch(const WatchOrder& order) {
    if (fs::exists(order.folder)) {
        return;
    }
    const fs::path directory = resolvePath(order.directory.empty() ? "~" : order.directory, resolvePath("~"));
    if (!fs::is_directory(directory)) {
        refuse("{}: there is no such folder.", directory);
    }
    makePrivateFolder(fs::path(order.folder).parent_path());
    startWatchingAndWait({order.command, order.folder, order.budgetBytes}, directory);
}

void discardServedJob(const fs::path& folder) {
    if (const JobFolder job(folder); !holdsRecord(folder) && !stateOf(job).isAlive) {
        std::error_code ignored;
        fs::remove_all(job.own, ignored);
        for (const fs::path& path : {folder / processLogName, folder / claimLockName, folder}) {
            fs::remove(path, ignored);
        }
    }
}

std::map<fs::path, Experiment> liveRunsIn(const fs::path& folder) {
    std::map<fs::path, Experiment> runs;
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
        if (const JobFolder job(entry);
            fs::exists(job.experimentFile()) && !fs::exists(job.outcomeFile()) && stateOf(job).isAlive) {
            runs.emplace(job.run, loadExperiment(job.experimentFile()));
        }
    }
    return runs;
}

FolderNews newsOf(const NewsQuery& query) {
    const JobFolder job(resolvePath(query.path, resolvePath("~")));
    if (!fs::exists(job.run)) {
        return {};
    }
    if (const auto file = versionOf(job.run.parent_path(), job.run.filename())) {
        return {.root = job.run.parent_path(), .isFile = true, .files = {*file}};
    }
    if (!holdsRecord(job.run) && !fs::exists(job.own) && !fs::exists(job.run / processLogName)) {
        refuse("{}: is neither a run, a watched script nor a file that can be read. Check the path.", job.run);
    }
    if (query.wish) {
        passOn(*query.wish, job);
    }
    FolderNews news{.root = job.run, .job = stateOf(job)}; // Before the files, so that a job's last ones are listed.
    if (holdsRecord(job.run)) {
        addFilesOf(news, query.withWeights);
        news.lastCheckpoint = lastWholeCheckpoint(job.run);
    }
    return news;
}

} // namespace headroom
