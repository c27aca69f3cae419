#include "jobs/run_queue.h"

#include "analysis/workspace.h"
#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "experiment/experiment_file.h"
#include "jobs/worker_process.h"
#include "runs/folder_claim.h"

#include <unistd.h>

#include <utility>

namespace headroom {
namespace {

/// Keeps two processes from taking one number or one name, and the worker from leaving just as an item comes.
class QueueEdit {
public:
    explicit QueueEdit(const fs::path& folder) : lock_((fs::create_directories(folder), folder / "edit.lock")) {
        lock_.lock();
    }

private:
    FileLock lock_;
};

} // namespace

RunQueue::RunQueue(const fs::path& workspace) : workspace_(resolvePath(workspace)) {}

fs::path RunQueue::fileOf(std::int64_t number, std::string_view ending) const {
    return folder() / fmt::format("{}{}", number, ending);
}

RunQueue::Item RunQueue::read(std::int64_t number) const {
    const fs::path file = fileOf(number, ".json");
    try {
        Json json = readJsonObject(file);
        checkFormatVersion(json["format_version"], queueFormatVersion, file);
        Item item{number, json.at("run"), std::nullopt, json.value("error", "")};
        if (const Json& design = json["cross_validation"]; design.is_object()) {
            item.design = foldDesignFromJson(design, design.at("folds"));
        }
        return item;
    } catch (const Json::exception& error) {
        return {.number = number,
                .error = fmt::format("{}: is damaged ({}). Remove the item, and add it again.", file, error.what())};
    } catch (const Error& error) {
        return {.number = number, .error = error.what()};
    }
}

void RunQueue::store(const Item& item) const {
    Json json{{"format_version", queueFormatVersion}, {"run", item.run}, {"error", item.error}};
    if (const auto& design = item.design) {
        json["cross_validation"] = toJson(*design);
        json["cross_validation"]["folds"] = design->folds;
    }
    writeJson(fileOf(item.number, ".json"), json);
}

void RunQueue::erase(std::int64_t number) const {
    fs::remove(fileOf(number, ".json"));
    fs::remove(fileOf(number, ".toml"));
}

std::vector<RunQueue::Item> RunQueue::items() const {
    std::vector<Item> items;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(folder(), absent)) {
        if (const auto number = parseInteger(entry.path().stem().string());
            number && entry.path() == fileOf(*number, ".json")) {
            if (Item item = read(*number); fs::exists(entry.path())) { // It may have finished meanwhile.
                items.push_back(std::move(item));
            }
        }
    }
    std::ranges::sort(items, {}, &Item::number);
    return items;
}

bool RunQueue::isWorking() const {
    return claimantOf(folder()).has_value();
}

std::string RunQueue::whyHalted() const {
    const std::vector<Item> all = items();
    const auto next = std::ranges::find(all, std::string(), &Item::error);
    if (next == all.end() || isWorking()) {
        return {};
    }
    const RunEntry run = readRunEntry(folderOf(*next), {});
    return run.state == RunState::Failed ? fmt::format("{}: {}", printable(next->run), run.detail) : "";
}

std::string_view RunQueue::stateOf(const Item& item) const {
    if (!item.error.empty()) {
        return "failed";
    }
    return FileLock::stateOf(fileOf(item.number, ".toml")) == FileLock::State::Held || claimantOf(folderOf(item))
               ? "running"
               : "waiting";
}

std::string RunQueue::freeName(const std::string& stem) const {
    const std::vector<Item> waiting = items();
    for (int number = 1;; ++number) {
        std::string name = fmt::format("{}-{}", printable(stem), number);
        // Made at once, so that no other run takes the name while this one waits.
        if (std::ranges::none_of(
                waiting, [&](const Item& item) { return item.run == name || item.run.starts_with(name + "/"); }) &&
            !fs::exists(workspace_ / name) && fs::create_directory(workspace_ / name)) {
            return name;
        }
    }
}

RunQueue::Item RunQueue::add(Item item, const Experiment& experiment) const {
    for (const auto& entry : fs::directory_iterator(folder())) {
        item.number = std::max(item.number, parseInteger(entry.path().stem().string()).value_or(0));
    }
    ++item.number;
    writeAtomically(fileOf(item.number, ".toml"), experimentText(experiment));
    store(item);
    return item;
}

std::vector<RunQueue::Item> RunQueue::addSweep(const std::vector<Variant>& variants, const std::string& stem) const {
    checkAgainstModels(variants);
    const QueueEdit edit(folder());
    const std::string name = freeName(stem);
    std::vector<Item> added;
    for (Variant variant : variants) {
        if (variants.size() > 1) {
            shareFrozenCache(variant.experiment);
        }
        added.push_back(add({.run = variant.name.empty() ? name : name + "/" + variant.name}, variant.experiment));
    }
    return added;
}

RunQueue::Item RunQueue::addCrossValidation(const Experiment& experiment, const FoldDesign& design,
                                            const std::string& stem) const {
    std::vector<Notice> changes;
    checkFoldDesign(foldedExperiment(experiment, design, changes), design);
    const QueueEdit edit(folder());
    return add({.run = freeName(stem), .design = design}, experiment);
}

RunQueue::Item RunQueue::addUnfinished(const fs::path& crossValidation) const {
    const Item item{.run = crossValidation.lexically_relative(workspace_), .design = foldDesignOf(crossValidation)};
    const QueueEdit edit(folder());
    for (const Item& other : items()) {
        if (other.run == item.run) {
            erase(other.number);
        }
    }
    return add(item, duplicateRun(crossValidation));
}

void RunQueue::remove(std::int64_t number) const {
    if (!fs::exists(fileOf(number, ".json"))) {
        refuse("{}: its queue has no item {}. `headroom-cli queue` lists them.", workspace_, number);
    }
    const QueueEdit edit(folder());
    const Item item = read(number);
    if (stateOf(item) == "running") {
        refuse("Item {} of the queue is running. Stop the queue first.", number);
    }
    erase(number);
    for (fs::path own = item.run; own.has_relative_path() && own.is_relative(); own = own.parent_path()) {
        if (std::ranges::none_of(items(),
                                 [&](const Item& other) { return other.run.starts_with(own.string() + "/"); })) {
            ::rmdir((workspace_ / own).c_str());
        }
    }
}

std::size_t RunQueue::retry() const {
    std::size_t count = 0;
    for (Item& item : items()) {
        if (!item.run.empty() && !std::exchange(item.error, {}).empty()) {
            store(item);
            ++count;
        }
    }
    return count;
}

bool RunQueue::stop() const {
    return requestStop(folder());
}

std::optional<Failure> RunQueue::carryOut(const Item& item, const EventSink& sink, const RunControl& control) const {
    try {
        awaitRelease(folderOf(item), monitorOf(sink, control));
        const Experiment experiment = loadExperiment(fileOf(item.number, ".toml"));
        if (item.design) {
            runJob(CrossValidationRequest{experiment, *item.design, folderOf(item)}, sink, control);
            return std::nullopt;
        }
        const RunSummary summary =
            runJob(TrainRequest{experiment, folderOf(item), TrainRequest::Mode::NewOrResume}, sink, control);
        return summary.status == RunStatus::Stopped ? stoppedOnRequest() : summary.error;
    } catch (...) {
        return currentFailure();
    }
}

RunQueue::Outcome RunQueue::work(const EventSink& sink, const RunControl& control) const {
    std::optional<FolderClaim> claim(std::in_place, folder(), control, "this queue");
    Outcome outcome;
    while (!outcome.haltedBy) {
        std::optional<QueueEdit> edit(folder());
        std::vector<Item> waiting = items();
        std::erase_if(waiting, [](const Item& item) { return !item.error.empty(); });
        if (waiting.empty() || control.stop) {
            claim.reset();
            outcome.haltedBy = waiting.empty() ? std::nullopt : std::optional(stoppedOnRequest());
            break;
        }
        requireCurrentProgram(); // Or every item would fail.
        Item& item = waiting.front();
        const FileLock taken(fileOf(item.number, ".toml"));
        taken.lock(); // Another process holds the lock only to test it.
        edit.reset();
        sink(Notice{fmt::format("{}, with {} more waiting:", item.run, waiting.size() - 1)});
        const auto failure = carryOut(item, sink, control);
        claim.value().requireHeld();
        if (!failure) {
            erase(item.number);
            outcome.finished.push_back(item);
        } else if (failure->kind == ErrorKind::Interrupted || failure->kind == ErrorKind::DiskFull) {
            outcome.haltedBy = failure;
        } else {
            item.error = failure->message;
            store(item);
            outcome.failed.push_back(item);
        }
    }
    return outcome;
}

void RunQueue::workDetached(const Monitor& monitor) const {
    const bool waits = std::ranges::any_of(items(), [](const Item& item) { return item.error.empty(); });
    if (!waits || isWorking()) {
        return;
    }
    try {
        runDetached(
            QueueRequest{workspace_}, folder() / processLogName, [](const Event&) { return true; }, monitor);
    } catch (const Error&) {
        if (!isWorking()) { // Otherwise another process was quicker.
            throw;
        }
    }
}

} // namespace headroom
