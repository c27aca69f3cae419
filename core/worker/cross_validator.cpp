#include "worker/jobs.h"

#include "analysis/cross_validation.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "base/text.h"
#include "data/split.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "runs/event_json.h"
#include "runs/exposure.h"
#include "runs/folder_claim.h"
#include "runs/resume.h"
#include "runs/run_folder.h"
#include "runs/stored_model.h"
#include "tasks/kept_clips.h"
#include "tasks/task_fit.h"
#include "worker/pooled_clips.h"

namespace headroom {
namespace {

/// A fold's name may be any cell of a table.
std::string foldFolderWord(const std::string& name, std::size_t place) {
    const bool isPlain =
        name.size() <= 40 && std::ranges::all_of(name, [](unsigned char letter) { return std::isalnum(letter) != 0; });
    return isPlain ? name : fmt::format("no-{}", place + 1);
}

class CrossValidator {
public:
    CrossValidator(const Experiment& experiment, const FoldDesign& design, fs::path folder, const EventSink& sink,
                   const RunControl& control)
        : design_(design), folder_(std::move(folder)), sink_(sink), control_(control),
          monitor_(monitorOf(sink, control)) {
        std::vector<Notice> changes;
        experiment_ = foldedExperiment(experiment, design, changes);
        std::ranges::for_each(changes, sink);
        checkFoldDesign(experiment_, design);
        if (design.folds.empty() && experiment.data.folds.empty()) {
            experiment_.data.folds = defaultFolds();
        }
        record_ = {{"format_version", crossValidationVersion},
                   {"status", statusName(RunStatus::Running)},
                   {"created", utcTimestamp()},
                   {"requested", requestOf(experiment_)},
                   {"automatic_choices", true}};
        record_.update(toJson(design));
        record_["folds"] = Json::array();
    }

    Json run() {
        requireOwnFolder();
        const std::vector<RunFolder> begun =
            isCrossValidation(folder_) ? foldRunsOf(folder_) : std::vector<RunFolder>();
        if (begun.empty()) {
            beginFolds();
        } else {
            requireSameModel(begun.front(), experiment_.model.source, monitor_);
            takeUpFolds();
        }
        adoptEarlierChoices();
        store();
        storeExperiment();
        try {
            std::vector<ClipScores> all;
            for (std::size_t fold = 0; fold < record_["folds"].size(); ++fold) {
                const std::vector<ClipScores> own = runFold(fold);
                all.insert(all.end(), own.begin(), own.end());
            }
            record_.update(toJson(estimateScores(all)));
            record_["pooled"] = pooledMetrics(all);
            record_["status"] = statusName(RunStatus::Finished);
        } catch (...) {
            recordFailure(currentFailure());
            throw;
        }
        keepsFinished_ = false;
        store();
        storeExperiment();
        return record_;
    }

private:
    [[nodiscard]] Experiment experimentOfFold(const std::string& name, const fs::path& list = {}) const {
        Experiment own = experiment_;
        own.data.fold = name;
        own.data.keptClips = list;
        return own;
    }

    /// With every clip in training.
    [[nodiscard]] Job unfoldedJob() const {
        Experiment unfolded = experiment_;
        unfolded.data.folds.clear();
        unfolded.data.validation = {.share = 0};
        return describeJob(unfolded, monitor_);
    }

    [[nodiscard]] std::string defaultFolds() const {
        if (const fs::path file = RunFolder(folder_).experimentFile(); isCrossValidation(folder_) && fs::exists(file)) {
            return loadExperiment(file).data.folds;
        }
        const Job job = unfoldedJob();
        return std::to_string(usualFoldCount(job.dataset, job.split.train));
    }

    void requireOwnFolder() const {
        if (!isCrossValidation(folder_)) {
            requireFreeFolder(folder_);
            return;
        }
        Json before = readCrossValidation(folder_);
        const auto refuseOther = [&](const std::string& what) {
            refuse("{}: holds a cross-validation with {}, which is never overwritten. Choose another folder.", folder_,
                   what);
        };
        if (const std::string key = changedKey(before["requested"], experiment_, RunFolder(folder_)); !key.empty()) {
            refuseOther("another " + key);
        }
        if (before["probe"] != record_["probe"] || before["vary"] != record_["vary"] ||
            before["seeds"] > record_["seeds"]) {
            refuseOther("other choices inside its folds, or with more seeds");
        }
    }

    void requireFoldsOfWholeSpeakers() const {
        const Job job = unfoldedJob();
        Split split;
        assignFolds(split, job.dataset, job.split.train, experiment_.data.folds, RandomKey(0));
        for (const auto& [group, clips] : speakersToHoldOut(job.dataset, job.split.train)) {
            const int first = split.folds[clips.front()];
            if (!group.empty() &&
                std::ranges::any_of(clips, [&](std::size_t clip) { return split.folds[clip] != first; })) {
                refuse(
                    "The folds of the column {0} cut across speakers: {1} is in several. Give a number of folds, or a "
                    "column that keeps each speaker whole, such as a session. If they are different people, set "
                    R"(data.group_within = "{0}".)",
                    printable(experiment_.data.folds), printable(group));
            }
        }
    }

    void claimFolder() {
        claim_.emplace(folder_, control_, "this cross-validation");
        earlier_ = isCrossValidation(folder_) ? readCrossValidation(folder_) : Json();
    }

    /// Every fold's faults show before anything is written. Each is described again for its list, since the lists
    /// of all folds together would take the table's memory many times over.
    void beginFolds() {
        if (!parseInteger(experiment_.data.folds)) {
            requireFoldsOfWholeSpeakers();
        }
        const std::vector<std::string> names = describeJob(experiment_, monitor_).split.foldNames;
        for (const std::string& name : names) {
            describeFold(experimentOfFold(name));
        }
        claimFolder();
        fs::create_directories(RunFolder(folder_).foldLists());
        for (std::size_t place = 0; place < names.size(); ++place) {
            const Job job = describeJob(experimentOfFold(names[place]), monitor_);
            claim_.value().requireHeld();
            writeKeptClips(keepClips(job.dataset, job.experiment.data, job.everyTarget(), job.split),
                           foldListOf(folder_, place));
        }
    }

    void takeUpFolds() {
        claimFolder();
        std::vector<std::string> names;
        for (const Json& fold : earlier_["folds"]) {
            names.push_back(fold["name"]);
        }
        if (!fs::exists(foldListOf(folder_, names.size() - 1))) {
            recoverFoldLists(folder_, names, experiment_, monitor_);
        }
        for (std::size_t place = 0; place < names.size(); ++place) {
            describeFold(experimentOfFold(names[place], foldListOf(folder_, place)));
        }
    }

    void describeFold(const Experiment& own) try {
        const Job job = describeJob(own, monitor_);
        if (job.split.test.empty() || (!design_.varied.empty() && job.split.validation.empty())) {
            refuse("it has no {} clips. Use fewer folds, or check data.validation.",
                   job.split.test.empty() ? "test" : "validation");
        }
        const auto groupsOf = [&](const ClipIds& ids) {
            std::vector<std::string> groups = keysOf(bucketsBy(&Clip::group, job.dataset.clips, ids));
            std::erase(groups, "");
            return groups;
        };
        record_["folds"].push_back({{"name", own.data.fold},
                                    {"test_groups", groupsOf(job.split.test)},
                                    {"validation_groups", groupsOf(job.split.validation)},
                                    {"clips", job.split.test.size()}});
        Caveats caveats = concerning(caveatsOf(job, monitor_), partName(Part::Test));
        for (Caveat& caveat : caveats) {
            caveat.message += caveat.split.empty()
                                  ? ""
                                  : fmt::format(" That is so in fold {}, and perhaps in later ones.", own.data.fold);
        }
        addNewKinds(caveats_, caveats);
        record_["caveats"] = toJson(caveats_);
    } catch (const Error& error) {
        throw Error(error.kind(), fmt::format("Fold {}: {}", printable(own.data.fold), error.what()));
    }

    /// A probe on another device could choose another tap than the runs that are there have.
    void adoptEarlierChoices() {
        if (earlier_.is_null()) {
            return;
        }
        record_["created"] = earlier_["created"];
        record_["requested"] = earlier_["requested"];
        keepsFinished_ = earlier_["status"] == statusName(RunStatus::Finished);
        if (const fs::path file = RunFolder(folder_).experimentFile(); fs::exists(file)) {
            const Experiment stored = loadExperiment(file);
            experiment_.notes = stored.notes.empty() ? experiment_.notes : stored.notes;
            experiment_.model.freeze = stored.model.freeze; // Its default is not what it was.
        }
        if (const auto begun = foldRunsOf(folder_); !begun.empty() && !earlier_.contains("automatic_choices")) {
            record_.erase("automatic_choices");
            withoutChoices_ = begun.front().experiment();
        }
        for (std::size_t fold = 0; fold < std::min(earlier_["folds"].size(), record_["folds"].size()); ++fold) {
            if (const Json& own = earlier_["folds"].at(fold); own.contains("tap")) {
                record_["folds"][fold]["tap"] = own["tap"];
            }
        }
    }

    std::vector<ClipScores> runFold(std::size_t place) {
        Json& fold = record_["folds"][place];
        const std::string name = fold["name"];
        Experiment own = experimentOfFold(name, foldListOf(folder_, place));
        if (design_.probes && !fold.contains("tap")) {
            const LayerProbe probe = probeLayers(own, monitor_, defaultProbeClips, &pooled_);
            sink_(Notice{fmt::format("Fold {}. {}", printable(name), describeProbe(probe))});
            fold["tap"] = probe.bestTap;
            store();
        }
        if (design_.probes) {
            setKey(own, "model.taps", fold["tap"]);
        }
        std::vector<ClipScores> tables;
        Metrics means;
        for (std::int64_t repeat = 0; repeat < design_.seeds; ++repeat, ++own.train.seed) {
            fold["runs"].push_back(
                trainAndChoose(own, fmt::format("fold-{}-seed-{}", foldFolderWord(name, place), own.train.seed)));
            Json& run = fold["runs"].back();
            tables.push_back(readClipScores(RunFolder(folder_ / run["run"].get<std::string>()).scoresFile("test")));
            const Metrics metrics = pooledMetrics({&tables.back(), 1});
            run.update(Json(metrics));
            for (const auto& [metric, value] : metrics) {
                means[metric] += value / static_cast<double>(design_.seeds);
            }
        }
        fold.update(Json(means));
        store();
        return tables;
    }

    /// So that all folds are alike, the later ones take what were the defaults when the first was trained.
    [[nodiscard]] Experiment experimentOfRun(Experiment own, const RunFolder& run) const {
        if (withoutChoices_ && (!run.exists() || run.record()["requested"].contains("train.head_start"))) {
            own.train.headStart = HeadStart::Random;
            own.train.learningRate = own.train.rate();
            own.model.timeMask = own.model.timeMask ? own.model.timeMask : withoutChoices_->model.timeMask;
        }
        return own;
    }

    Json trainAndChoose(const Experiment& own, const std::string& stem) {
        Json chosen;
        RunSummary best;
        std::vector<std::string> ruledOut;
        for (const Variant& variant : variantsOf(own, parseVariations(design_.varied), design_.base)) {
            const std::string name = variant.name.empty() ? stem : stem + "," + variant.name;
            sink_(Notice{fmt::format("{}, of {}:", name, counted(record_["folds"].size(), "fold"))});
            claim_.value().requireHeld();
            const RunSummary summary = trainRun({experimentOfRun(variant.experiment, RunFolder(folder_ / name)),
                                                 folder_ / name, TrainRequest::Mode::NewOrResume},
                                                sink_, control_, &pooled_);
            claim_.value().requireHeld();
            if (summary.status == RunStatus::Stopped) {
                throw Error(
                    ErrorKind::Interrupted,
                    keepsFinished_
                        ? "Stopped on request. The earlier result stands. To resume, give the same command again."
                        : fmt::format("Stopped on request. To resume: headroom-cli resume {}",
                                      shellQuoted(folder_.string())));
            }
            // One of several candidates may diverge, which only rules it out.
            if (summary.error && (design_.varied.empty() || summary.error->kind != ErrorKind::Internal)) {
                throw Error(summary.error->kind, fmt::format("{}: {}", folder_ / name, summary.error->message));
            }
            // Whether its test went well has no say.
            const bool trainedToEnd =
                summary.stoppedEarly || summary.steps == RunFolder(folder_ / name).record()["total_steps"];
            if (!trainedToEnd || !summary.hasBest()) {
                sink_(Notice{fmt::format("{} diverged or collapsed, and is ruled out.", name), true});
                ruledOut.push_back(name);
            } else if (chosen.is_null() ||
                       isBetter(summary.validation.value(), best.validation.value(), bestMetricOf(own))) {
                best = summary;
                chosen = {{"seed", own.train.seed},
                          {"run", name},
                          {"settings", variant.settings},
                          {"best_step", summary.bestStep}};
            }
        }
        if (chosen.is_null()) {
            throw Error(ErrorKind::Internal,
                        fmt::format("{}: no run has test scores, as each diverged or collapsed. Start again in another "
                                    "folder, with a lower train.learning_rate.",
                                    folder_ / stem));
        }
        if (best.error) {
            throw Error(best.error->kind,
                        fmt::format("{}: {}", folder_ / chosen["run"].get<std::string>(), best.error->message));
        }
        chosen["ruled_out"] = ruledOut;
        return chosen;
    }

    void store() const {
        claim_.value().requireHeld();
        if (!keepsFinished_) {
            writeJson(folder_ / crossValidationName, record_);
        }
    }

    void storeExperiment() const {
        claim_.value().requireHeld();
        if (!keepsFinished_) {
            writeAtomically(RunFolder(folder_).experimentFile(), experimentText(experiment_));
        }
    }

    void recordFailure(const Failure& failure) {
        const bool stopped = failure.kind == ErrorKind::Interrupted;
        record_["status"] = statusName(stopped ? RunStatus::Stopped : RunStatus::Failed);
        record_["error"] = stopped ? Json() : toJson(failure);
        try {
            store();
        } catch (const Error& error) {
            sink_(Notice{error.what(), true});
        }
    }

    const FoldDesign& design_;
    fs::path folder_;
    const EventSink& sink_;
    const RunControl& control_;
    Monitor monitor_;
    Experiment experiment_;
    std::optional<Experiment> withoutChoices_; ///< Of its first run, if that was made before there were any.
    PooledClips pooled_;                       ///< So that the probes of all folds take one pass.
    Json record_;
    Json earlier_; ///< The record that the folder had when it was claimed, or null.
    Caveats caveats_;
    std::optional<FolderClaim> claim_;
    bool keepsFinished_ = false; ///< The folder has a finished record, which only another may replace.
};

} // namespace

Json crossValidate(const Experiment& experiment, const FoldDesign& design, const fs::path& folder,
                   const EventSink& sink, const RunControl& control) {
    return CrossValidator(experiment, design, folder, sink, control).run();
}

} // namespace headroom
