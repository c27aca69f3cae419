#include "worker/search_folder.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "runs/event_json.h"
#include "runs/resume.h"
#include "runs/stored_model.h"
#include "runs/wording.h"
#include "tasks/kept_clips.h"
#include "worker/jobs.h"
#include "worker/linear_probe.h"

namespace headroom {
namespace {

/// Every clip outside the test split trains, and data.folds only parts those.
Experiment withOneSplit(Experiment experiment, const Json& settings) {
    for (const auto& item : settings.items()) {
        setKey(experiment, item.key(), item.value());
    }
    DataSettings& data = experiment.data;
    data.folds.clear();
    data.fold.clear();
    data.validation = data.validation.source.empty() ? HoldOut{.share = 0} : data.validation;
    return experiment;
}

/// A small corpus gets more folds than usual. They are cheap there, and each fold's model then lacks little of what the
/// final one learns from.
std::string outerFoldsOf(const Job& job, const ClipIds& ids, const std::string& given) {
    constexpr std::size_t mostClips = 1000;
    constexpr std::size_t mostFolds = 10;
    const std::size_t speakers = speakersToHoldOut(job.dataset, ids).size();
    return given.empty() && ids.size() <= mostClips && speakers > 1 ? std::to_string(std::min(speakers, mostFolds))
                                                                    : given;
}

void writeSplit(const Job& job, Split split, const fs::path& file) {
    split.parts.assign(job.dataset.clips.size(), std::nullopt);
    for (const Part part : {Part::Train, Part::Validation, Part::Test}) {
        std::ranges::for_each(split.of(part), [&](std::size_t id) { split.parts[id] = part; });
    }
    writeKeptClips(keepClips(job.dataset, job.experiment.data, job.everyTarget(), split), file);
}

} // namespace

SearchFolder::SearchFolder(fs::path root, Experiment experiment, const SearchDesign& design, const EventSink& sink,
                           const RunControl& control)
    : root_(std::move(root)), experiment_(std::move(experiment)), sink_(sink), control_(control),
      monitor_(monitorOf(sink, control)) {
    if (isModelSearch(root_)) {
        claim_.emplace(root_, control_, "this search");
        record_ = readModelSearch(root_);
        if (const std::string key = changedKey(record_["requested"], experiment_, RunFolder(root_)); !key.empty()) {
            refuse("{}: holds a search with another {}, which is never overwritten. Choose another folder.", root_,
                   key);
        }
        earlierSeconds_ = record_["seconds"];
        for (const Json& fold : record_["folds"]) {
            leaders_.push_back({fold["settings"], fold["loss"], fold["table"]});
        }
        if (!leaders_.empty()) {
            leaders_.push_back({record_["leader"]["settings"], record_["leader"]["loss"]});
        }
    } else {
        requireFreeFolder(root_);
        std::error_code absent;
        for (const fs::path& entry : fs::directory_iterator(root_, absent)) {
            if (!entry.filename().native().starts_with('.')) {
                refuse("{}: already has {}, and a search needs a folder to itself. Choose a new or empty one.", root_,
                       entry.filename());
            }
        }
        record_ = {{"format_version", modelSearchVersion},
                   {"created", utcTimestamp()},
                   {"requested", requestOf(experiment_)},
                   {"metric", headlineMetric(experiment_.task.kind, experiment_.train.best)},
                   {"model", nullptr},
                   {"settings", nullptr},
                   {"caveats", Json::array()},
                   {"leaderboard", Json::array()},
                   {"done", Json::array()},
                   {"folds", Json::array()}};
    }
    record_.update({{"status", statusName(RunStatus::Running)},
                    {"error", nullptr},
                    {"minutes", design.minutes},
                    {"encoders", design.encoders}});
}

Experiment SearchFolder::experimentOf(const Json& settings, const Job& job, const Split& split) const {
    Experiment own = withOneSplit(experiment_, settings);
    own.data.keptClips = fs::absolute(root_ / ".next-splits.jsonl");
    writeSplit(job, split, own.data.keptClips);
    return own;
}

Job SearchFolder::describe(const Json& settings) {
    Experiment own = withOneSplit(experiment_, settings);
    const RunFolder folder(root_);
    if (!isModelSearch(root_) || !fs::exists(folder.clipsFile())) { // Faults of the input leave no folder.
        const Job job = describeJob(own, monitor_);
        Split split = job.split;
        std::ranges::copy(std::exchange(split.validation, {}), std::back_inserter(split.train));
        std::ranges::sort(split.train);
        if (probeFolds(job, split.train, experiment_.data.folds).empty()) {
            refuse("The clips outside the test split cannot be parted into folds. Add clips of other recordings.");
        }
        std::ranges::for_each(job.notices, [this](const Notice& notice) { notice.warning ? sink_(notice) : void(); });
        if (!claim_) {
            claim_.emplace(root_, control_, "this search");
        }
        store();
        writeAtomically(folder.experimentFile(), experimentText(experiment_));
        writeSplit(job, split, folder.clipsFile());
    }
    own.data.keptClips = fs::absolute(folder.clipsFile());
    return describeJob(own, monitor_);
}

void SearchFolder::drawLines(const Job& job, std::size_t clips) {
    if (!lines_.empty()) {
        return;
    }
    const ClipIds ids =
        probeSample(job, job.split.train, leaders_.empty() ? clips : record_["sample"].get<std::size_t>());
    std::vector<Split> folds = probeFolds(job, ids, outerFoldsOf(job, ids, experiment_.data.folds));
    std::erase_if(folds, [](const Split& fold) { return fold.test.empty(); });
    if (folds.empty()) {
        refuse("Every clip overlaps one in another fold. Use segments that overlap less.");
    }
    for (const Split& fold : folds) {
        lines_.push_back({fold, probeFolds(job, fold.train)});
    }
    lines_.push_back({{.train = ids}, folds});
    leaders_.resize(lines_.size());
    record_.update({{"sample", ids.size()},
                    {"training_clips", job.split.train.size()},
                    {"holds_out_speakers", !speakersToHoldOut(job.dataset, ids).empty()},
                    {"caveats", toJson(caveatsOfFolds(job, folds, ids, monitor_))}});
}

void SearchFolder::addRow(Json row) {
    Json& rows = record_["leaderboard"];
    rows.erase(std::remove_if(rows.begin(), rows.end(),
                              [&](const Json& old) {
                                  return old["encoder"] == row["encoder"] && old["stage"] == remainingStages;
                              }),
               rows.end());
    const auto same = std::ranges::find_if(
        rows, [&](const Json& old) { return old["encoder"] == row["encoder"] && old["stage"] == row["stage"]; });
    if (same != rows.end()) {
        row["won"] = row.value("won", false) || same->value("won", false);
        *same = row;
    } else {
        rows.push_back(row);
    }
    store();
    const TextTable::Row shown = leaderboardOf({{"metric", record_["metric"]}, {"leaderboard", {row}}}).rows.front();
    const std::vector<std::string>& cells = shown.cells;
    sink_(Notice{row.contains("settings")
                     ? fmt::format("{}, {}: {} with {}, {}.", cells[0], cells[1], cells[3], cells[2], shown.meaning)
                     : fmt::format("{}, {}: {}", cells[0], cells[1], shown.meaning)});
}

void SearchFolder::skip(const std::string& encoder, const std::string& stage, const std::string& why) {
    addRow({{"encoder", encoder}, {"stage", stage}, {"skipped", "Skipped. " + why}});
}

bool SearchFolder::isDone(const std::string& work) const {
    return std::ranges::count(record_["done"].get<std::vector<std::string>>(), work) > 0;
}

void SearchFolder::markDone(const std::string& work) {
    record_["done"].push_back(work);
    store();
}

RunSummary SearchFolder::train(const Experiment& experiment, const std::string& name, const std::string& activity,
                               PooledClips* shared) {
    Progress progress{activity};
    const EventSink quiet = [&](const Event& event) {
        if (const auto* start = std::get_if<StartEvent>(&event)) {
            progress.total = start->totalSteps;
        } else if (const auto* step = std::get_if<StepEvent>(&event)) {
            progress.done = step->step;
        }
        sink_(progress);
    };
    claim_.value().requireHeld();
    RunSummary summary = trainRun({experiment, root_ / name, TrainRequest::Mode::NewOrResume}, quiet, control_, shared);
    if (summary.status != RunStatus::Finished) {
        const Failure failure = summary.error.value_or(stoppedOnRequest());
        throw Error(failure.kind, failure.message);
    }
    return summary;
}

void SearchFolder::keepModel(bool all, PooledClips* shared) {
    const Json settings = leaders_.back().settings;
    const std::size_t clips = record_[all ? "training_clips" : "sample"];
    if (settings == record_["settings"] && record_["model_clips"] >= clips) {
        publishScore();
        return;
    }
    const Job job = describe(settings);
    const Json former = record_["model"];
    const std::int64_t number = record_.value("models_made", 0) + 1;
    const std::string name = fmt::format("model-{}", number);
    if (settings["train.epochs"] == 0) { // What a stop left there may be of another leader.
        fs::remove_all(root_ / name);
    }
    const Split split{.train = probeSample(job, job.split.train, clips),
                      .test = clips < job.split.train.size() ? ClipIds() : job.split.test};
    const RunSummary summary = train(experimentOf(settings, job, split), name, "Making the model", shared);
    record_.update({{"model", name},
                    {"models_made", number},
                    {"model_clips", clips},
                    {"settings", settings},
                    {"test", toJson(summary)["test"]}});
    publishScore();
    if (former.is_string()) {
        fs::remove_all(root_ / fs::path(former.get<std::string>()).filename());
    }
}

/// Only with the model, so that the two always belong together.
void SearchFolder::publishScore() {
    std::string table;
    for (const Leader& leader : std::span(leaders_).first(leaders_.size() - 1)) {
        table += table.empty() ? leader.table : leader.table.substr(leader.table.find('\n') + 1);
    }
    const ClipScores scores = parseClipScores(table, root_ / searchScoresName);
    record_.update(toJson(estimateScores({&scores, 1})));
    record_["clips"] = scores.clips.size();
    claim_.value().requireHeld();
    writeAtomically(root_ / searchScoresName, table);
    store();
}

void SearchFolder::end(const std::optional<Failure>& failure) {
    const bool stopped = failure && failure->kind == ErrorKind::Interrupted;
    record_["status"] = statusName(!failure ? RunStatus::Finished : (stopped ? RunStatus::Stopped : RunStatus::Failed));
    record_["error"] = failure && !stopped ? toJson(*failure) : Json();
    if (claim_ && claim_->isHeld()) {
        store();
        fs::remove(root_ / ".next-splits.jsonl");
    }
}

void SearchFolder::store() {
    claim_.value().requireHeld();
    record_["seconds"] = earlierSeconds_ + watch_.seconds();
    if (!leaders_.empty() && !leaders_.back().settings.is_null()) {
        record_["folds"] = Json::array();
        for (const auto& [settings, loss, own] : std::span(leaders_).first(leaders_.size() - 1)) {
            record_["folds"].push_back({{"settings", settings}, {"loss", loss}, {"table", own}});
        }
        record_["leader"] = {{"settings", leaders_.back().settings}, {"loss", leaders_.back().loss}};
    }
    writeJson(root_ / modelSearchName, record_);
}

} // namespace headroom
