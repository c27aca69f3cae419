#include "runs/checkpoint_store.h"

#include "base/digest.h"
#include "base/format.h"
#include "runs/event_json.h"

namespace headroom {
namespace {

std::string checksumOfState(Json state) {
    state.erase("checksum");
    return Digest().with(dumpJson(state)).text();
}

std::int64_t bestStepOf(const RunSummary& summary) {
    return summary.hasBest() ? summary.bestStep : CheckpointStore::noStep;
}

void writeState(const fs::path& checkpoint, const TrainerState& state, const Json& checksums) {
    Json json{{"format_version", runFormatVersion}};
    json.update(toJson(state));
    json["checksums"] = checksums;
    const std::string own = checksumOfState(json);
    json["checksum"] = own;
    writeJson(checkpoint / RunFolder::stateName, json);
}

/// A copy that follows links, as scp and zip make, leaves a folder where the link was.
void linkCheckpoint(const fs::path& link, const fs::path& checkpoint) {
    if (std::error_code noLink; !fs::exists(checkpoint) || fs::read_symlink(link, noLink) == checkpoint.filename()) {
        return;
    }
    if (fs::is_directory(fs::symlink_status(link))) {
        fs::remove_all(link);
    }
    replaceLink(link, checkpoint.filename());
}

/// The run's tables of validation scores follow its best checkpoint, through crashes and fallbacks too.
void showScoresOf(const fs::path& best, const RunFolder& run) {
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(best, absent)) {
        const fs::path& own = entry.path();
        const fs::path shown = run.scores() / own.filename();
        if (RunFolder::isScoresName(own.filename()) && (!fs::exists(shown) || checksumOf(own) != checksumOf(shown))) {
            fs::create_directories(run.scores());
            writeAtomically(shown, InputFile(own, {}).read(static_cast<std::int64_t>(fs::file_size(own))));
        }
    }
}

} // namespace

std::string whyDamaged(const fs::path& checkpoint, const std::vector<fs::path>& files) {
    const fs::path stateFile = checkpoint / RunFolder::stateName;
    Json state;
    try {
        state = readJsonObject(stateFile);
    } catch (const Error&) {
        return fmt::format("{} is missing or unreadable", stateFile);
    }
    if (!state.contains("checksum") && !state.contains("checksums")) {
        return {}; // The format allows a checkpoint without them.
    }
    if (state["checksum"] != checksumOfState(state)) {
        return fmt::format("{} does not match its checksum", stateFile);
    }
    for (const fs::path& file : files) {
        if (!state["checksums"].contains(file.filename().string())) {
            continue;
        }
        if (!fs::is_regular_file(file)) {
            return fmt::format("{} is missing", file);
        }
        try {
            if (state["checksums"][file.filename().string()] != checksumOf(file)) {
                return fmt::format("{} does not match its checksum", file);
            }
        } catch (const Error&) {
            return fmt::format("{} cannot be read", file);
        }
    }
    return {};
}

void requireSound(const fs::path& checkpoint, const std::vector<fs::path>& files) {
    if (const std::string why = whyDamaged(checkpoint, files); !why.empty()) {
        refuse("{}. Restore it from a copy, or use another of the run's checkpoints.", why);
    }
}

std::optional<TrainerState> CheckpointStore::choose(std::vector<Notice>& notices) {
    const auto passes = [&](std::int64_t step, const std::string& why) {
        if (!why.empty()) {
            damaged_.insert(step);
            notices.push_back(
                {fmt::format("The checkpoint of step {} is set aside as checkpoints/damaged-N: {}.", step, why), true});
        }
        return why.empty();
    };
    std::set<std::int64_t> steps = folder_.checkpointSteps();
    while (!steps.empty() && !passes(*steps.rbegin(), whyUnfit(*steps.rbegin()))) {
        steps.erase(*steps.rbegin());
    }
    if (steps.empty()) {
        return std::nullopt;
    }
    savedStep_ = *steps.rbegin();
    const fs::path last = folder_.checkpointOf(savedStep_);
    if (const std::string why = whyDamaged(last, folder_.sharedFiles()); !why.empty()) {
        refuse("{}, and every checkpoint needs it. Restore it from a copy, or start a new run.", why);
    }
    checksums_ = readJsonObject(last / RunFolder::stateName).value("checksums", Json::object());
    TrainerState& state = chosen_.emplace(RunFolder::readState(last));
    const std::int64_t best = state.summary.bestStep;
    const fs::path bestFolder = folder_.checkpointOf(best);
    if (state.summary.hasBest() && best != savedStep_ &&
        !passes(best, whyDamaged(bestFolder, {bestFolder / RunFolder::weightsName}))) {
        notices.push_back({"That was the best checkpoint, so the best is chosen afresh from here on.", true});
        state.summary.bestStep = state.evaluatedStep = 0;
        state.summary.keptStart = false;
        state.summary.validation.reset();
    }
    return chosen_;
}

void CheckpointStore::adoptChoice() {
    for (const auto& entry : fs::directory_iterator(folder_.checkpoints())) {
        if (entry.path().filename().string().find(".partial") != std::string::npos) {
            fs::remove_all(entry.path());
        }
    }
    if (chosen_ && !damaged_.empty()) {
        writeState(folder_.checkpointOf(savedStep_), *chosen_, checksums_);
    }
    for (const std::int64_t step : damaged_) {
        if (fs::exists(folder_.checkpointOf(step))) {
            renameDurably(folder_.checkpointOf(step), nextNumbered(folder_.checkpoints(), "damaged"));
        }
    }
    for (const char* name : {"last", "best"}) {
        const fs::path link = folder_.checkpoints() / name;
        if (!fs::exists(link)) {
            fs::remove(link);
        } else if (!fs::is_symlink(link) && !damaged_.empty()) { // It may be the one sound copy of a damaged one.
            renameDurably(link, nextNumbered(folder_.checkpoints(), std::string("former-") + name));
        }
    }
    damaged_.clear();
    if (chosen_) {
        linkAndPrune(chosen_->summary); // A crash may have come between a checkpoint and its links.
    }
}

std::string CheckpointStore::whyUnfit(std::int64_t step) const {
    const fs::path checkpoint = folder_.checkpointOf(step);
    return whyDamaged(checkpoint, {checkpoint / RunFolder::weightsName, checkpoint / RunFolder::optimizerName});
}

void CheckpointStore::save(const TrainerState& state, const ScoreTables& scores, const WriteTensors& writeTensors) {
    const std::int64_t step = state.summary.steps;
    const auto writeScores = [&](const fs::path& checkpoint) {
        for (const auto& [head, table] : scores) {
            writeAtomically(checkpoint / RunFolder::scoresName("validation", head), table);
        }
    };
    if (step == savedStep_) {
        writeScores(folder_.checkpointOf(step));
        writeState(folder_.checkpointOf(step), state, checksums_);
        linkAndPrune(state.summary);
        return;
    }
    const fs::path aside = folder_.checkpoints() / ".partial";
    Json checksums = checksums_;
    try {
        fs::remove_all(aside);
        fs::create_directory(aside);
        checksums.update(writeTensors(aside));
        for (const fs::path& file : folder_.sharedFiles()) {
            if (const std::string name = file.filename(); !checksums.contains(name) && fs::exists(file)) {
                checksums[name] = checksumOf(file);
            }
        }
        claim_.requireHeld(); // The tensors may have taken minutes.
        writeScores(aside);
        writeState(aside, state, checksums);
        renameDurably(aside, folder_.checkpointOf(step));
    } catch (...) {
        claim_.requireHeld();
        std::error_code ignored;
        fs::remove_all(aside, ignored);
        throw;
    }
    savedStep_ = step;
    checksums_ = checksums;
    linkAndPrune(state.summary);
}

/// The one before the last stands in if that is damaged, and needs its own best.
void CheckpointStore::linkAndPrune(const RunSummary& summary) const {
    linkCheckpoint(folder_.checkpoints() / "last", folder_.checkpointOf(summary.steps));
    linkCheckpoint(folder_.checkpoints() / "best", folder_.checkpointOf(bestStepOf(summary)));
    showScoresOf(folder_.checkpointOf(bestStepOf(summary)), folder_);
    std::set kept{summary.steps, bestStepOf(summary)};
    std::set<std::int64_t> earlier = folder_.checkpointSteps();
    earlier.erase(earlier.lower_bound(summary.steps), earlier.end());
    if (!earlier.empty()) {
        const fs::path before = folder_.checkpointOf(*earlier.rbegin());
        kept.insert({*earlier.rbegin(),
                     whyDamaged(before, {}).empty() ? bestStepOf(RunFolder::readState(before).summary) : noStep});
    }
    removeAllBut(kept);
}

bool CheckpointStore::dropSpares() const {
    if (savedStep_ == noStep || !whyUnfit(savedStep_).empty()) {
        return false;
    }
    return removeAllBut({savedStep_, bestStepOf(RunFolder::readState(folder_.checkpointOf(savedStep_)).summary)}) > 0;
}

std::size_t CheckpointStore::removeAllBut(const std::set<std::int64_t>& kept) const {
    claim_.requireHeld();
    std::size_t removed = 0;
    for (const std::int64_t step : folder_.checkpointSteps()) {
        // A link that could not be moved still has to lead somewhere.
        const auto isLinked = [&](const char* link) {
            std::error_code absent;
            return fs::equivalent(folder_.checkpoints() / link, folder_.checkpointOf(step), absent);
        };
        if (!kept.contains(step) && !damaged_.contains(step) && !isLinked("last") && !isLinked("best")) {
            // Renamed first, so that a kill leaves no half of a checkpoint under its name.
            const fs::path aside = folder_.checkpoints() / ".partial";
            fs::remove_all(aside);
            std::error_code refused; // A full disk may have no room even for a name.
            fs::rename(folder_.checkpointOf(step), aside, refused);
            fs::remove_all(refused ? folder_.checkpointOf(step) : aside);
            ++removed;
        }
    }
    return removed;
}

} // namespace headroom
