#include "worker/jobs.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "data/export.h"
#include "data/summary.h"
#include "experiment/heads.h"
#include "runs/exposure.h"
#include "runs/output.h"
#include "tasks/class_column.h"
#include "tasks/measures.h"
#include "tasks/scorer.h"
#include "tasks/several_heads.h"
#include "tasks/task.h"
#include "worker/inference.h"

#include <list>
#include <utility>

namespace headroom {
namespace {

/// The data's settings, with the task that the model was trained for.
Experiment readingFor(const ModelPlan& model, Experiment settings, const Renames& labelMap) {
    const HeadLayout& head = model.head();
    const std::vector<std::string> given = settings.task.targets;
    const std::string strip = settings.task.strip == TaskSettings().strip ? head.task.strip : settings.task.strip;
    const std::string separator =
        settings.task.separator == TaskSettings().separator ? head.task.separator : settings.task.separator;
    settings.task = {.kind = head.task.kind, .targets = given, .separator = separator, .strip = strip};
    if (!labelMap.empty() && !given.empty()) {
        refuse("task.targets and a label map both say what the columns are. Give only one.");
    }
    if (!labelMap.empty() && !head.task.pools()) {
        refuse("A label map renames classes, tags, or a regression's columns. Remove it, and name the column in "
               "task.targets.");
    }
    settings.data.hasClasses = settings.task.readsClasses();
    settings.heads.clear();
    settings.data.splitColumn = settings.data.splitColumn.value_or("");
    return settings;
}

/// The model as it is scored: it keeps only the outputs at these places, if any are given.
ModelPlan scoredPart(ModelPlan model, const std::vector<std::size_t>& places) {
    std::vector<std::string>& labels = model.heads.front().labels;
    if (!places.empty()) {
        const std::vector<std::string> all = std::exchange(labels, {});
        std::ranges::transform(places, std::back_inserter(labels), [&](std::size_t place) { return all[place]; });
        model.spec.labels.clear(); // The columns are in order already, whatever their names.
    }
    return model;
}

/// The settings with a further head's columns as the task's: those that they name for it, or else those it trained on.
Experiment withColumnsOf(const TaskSettings& trained, Experiment settings) {
    const HeadSettings* given = findHead(settings.heads, trained.name);
    settings.task = given != nullptr ? given->task : TaskSettings();
    if (settings.task.targets.empty() && trained.answer() != Answer::Numbers) { // Numbers are matched by their names.
        settings.task.targets = trained.targets;
    }
    return settings;
}

/// Makes a further classifier's column the clips' labels, which a label map can rename.
void takeLabels(Dataset& dataset, TaskSettings& task, const ModelSpec& spec) {
    TargetReader reader{.dataset = dataset,
                        .task = task,
                        .spec = spec,
                        .targets = {.byClip = std::vector<Target>(dataset.clips.size()), .columns = task.targets},
                        .mayLack = true};
    readClassColumn(reader);
    for (std::size_t id = 0; Clip & clip : dataset.clips) {
        clip.label = reader.targets.byClip[id++].text;
        clip.isRelabelled = false;
    }
    task.targets.clear();
}

/// The places, among a classifier's own classes, of those that the usable clips have.
std::vector<std::size_t> placesOfDataClasses(const Dataset& dataset, const TaskSettings& task,
                                             const std::vector<std::string>& known) {
    if (!task.readsClasses()) {
        refuse("Only a classifier that is scored on one column of classes can be limited to the data's classes. Leave "
               "out --only-data-classes.");
    }
    const Buckets classes = bucketsBy(&Clip::label, dataset.clips, usableClips(dataset.clips));
    std::vector<std::size_t> places;
    for (std::size_t place = 0; place < known.size(); ++place) {
        places.insert(places.end(), classes.count(known[place]), place);
    }
    if (places.size() == 1) {
        refuse(
            R"(The data has only the class "{}", so a model that is limited to it cannot be wrong. Score it with all its classes.)",
            printable(known[places.front()]));
    }
    return places;
}

/// Makes some of a classifier's log-probabilities sum to 1 again.
void renormalise(std::vector<float>& logProbabilities) {
    const float top = std::ranges::max(logProbabilities);
    const float total = top - static_cast<float>(std::log(std::ranges::max(softmaxOf(logProbabilities))));
    std::ranges::for_each(logProbabilities, [total](float& value) { value -= total; });
}

/// One head on the clips that have a target for it. Each has its own copy of the dataset, in which it marks those that
/// it leaves out.
struct ScoredHead {
    std::size_t place = 0;
    Dataset dataset;
    bool onlyDataClasses = false;
    std::vector<std::size_t> outputs; ///< The places of those that are scored. Empty for all.
    ModelPlan model;
    Targets targets;
    ClipIds ids;
    ClipIds lacking; ///< The clips that have no target for it.
    std::unique_ptr<Scorer> scorer;

    void readTargets(const ModelPlan& whole, Experiment reading, const Renames& labelMap) {
        model = modelOfHead(whole, place);
        if (place > 0 && reading.task.answer() == Answer::Class && reading.task.targets.size() == 1) {
            takeLabels(dataset, reading.task, model.spec);
        }
        const bool readsClasses = reading.task.readsClasses();
        lacking = clipsWhere(dataset.clips,
                             [&](const Clip& clip) { return readsClasses && clip.usable() && clip.label.empty(); });
        outputs = taskOf(model).matchLabels(dataset, reading.task, labelMap, model.head().labels);
        if (onlyDataClasses) {
            outputs = placesOfDataClasses(dataset, reading.task, model.head().labels);
        }
        model = scoredPart(model, outputs);
        const HeadLayout& head = model.head();
        targets = headroom::readTargets(dataset, reading, model.spec);
        if (head.task.pools() && !targets.labels.empty() && targets.labels.size() != head.labels.size()) {
            refuse("The model gives {}, and task.targets names {}. Name a column for each, in that order.",
                   listed(head.labels), listed(targets.labels));
        }
        for (const std::size_t id : usableClips(dataset.clips)) {
            if (targets.byClip[id].isMissing) {
                dataset.clips[id].problem = Problem::Filtered;
                lacking.push_back(id);
            }
        }
    }

    void start(const DataSettings& settings, char separator) {
        ids = usableClips(dataset.clips);
        if (!settings.skipBadClips || ids.empty()) {
            refuseBadClips(dataset.clips, "Fix them, or score without them by setting data.skip_bad_clips = true.");
        }
        if (ids.empty()) {
            refuse("{}: every clip is left out{}. Check the label map and data.filter.", listed(settings.sources),
                   settings.mayLackTargets ? ", or has no target for this head" : "");
        }
        targets.number(targets.labels.empty() ? model.head().labels : std::vector(targets.labels));
        taskOf(model).requireScorable(targets, ids, "The data");
        scorer = makeScorer({model, dataset.clips, targets}, Scoring::HeldOut, separator);
        scorer->useThresholds(model.spec.stored.thresholds);
    }

    void add(std::size_t clip, const ClipOutputs& all) {
        if (dataset.clips[clip].usable()) {
            std::vector<float> chosen(outputs.size());
            std::ranges::transform(outputs, chosen.begin(), [&](std::size_t output) { return all[place][output]; });
            if (onlyDataClasses) {
                renormalise(chosen);
            }
            scorer->add(clip, outputs.empty() ? all[place] : chosen);
        }
    }
};

std::vector<Notice> noticesOf(const InferenceJob& job, const ScoredHead& head) {
    const ModelPlan& model = job.model;
    std::vector<Notice> notices = model.warnings();
    job.device.warnOfFallbacks(notices);
    std::ranges::copy(head.dataset.allNotices(), std::back_inserter(notices));
    const auto leftOut = std::ranges::count_if(
        head.dataset.clips, [](const Clip& clip) { return !clip.usable() && clip.problem != Problem::Leak; });
    if (leftOut > std::ssize(head.lacking)) {
        notices.push_back({describeSummary(summarize(head.dataset.clips))});
    }
    if (!head.lacking.empty()) {
        notices.push_back(
            {fmt::format(R"({} no target for the head "{}".)", counted(head.lacking.size(), "clip has", "clips have"),
                         head.model.head().task.name)});
    }
    return notices;
}

ClipIds leaveOutTrained(Dataset& dataset, const Exposure& exposure) {
    const ClipIds usable = usableClips(dataset.clips);
    ClipIds trained = exposure.trainedAmong(dataset, usable);
    if (!usable.empty() && trained.size() == usable.size()) {
        refuse("The model has trained on every clip of this data. Score it on other clips, or ask for these with "
               "--include-trained (in the window, Include training clips).");
    }
    for (const std::size_t id : trained) {
        dataset.clips[id].problem = Problem::Leak;
    }
    return trained;
}

/// The heads that an evaluation scores, of which the first is the one that it is about.
class Evaluator {
public:
    Evaluator(const Experiment& settings, const fs::path& table, const Monitor& monitor, bool withTrained)
        : settings_(settings), table_(table), monitor_(monitor),
          withTrained_(withTrained), job_{planModelWithHead(settings.model, monitor)} {}

    Evaluation run(const std::string& name, const Renames& labelMap, bool onlyDataClasses) {
        std::vector<std::string> names;
        std::ranges::transform(job_.model.heads, std::back_inserter(names),
                               [](const HeadLayout& head) { return head.task.name; });
        const std::size_t place = placeOfHead(names, name);
        Experiment reading;
        onHead(place, [&] { reading = readingOf(place, labelMap); });
        const Dataset dataset = readData(reading.data, names[place]);
        const Exposure exposure(settings_.model.source, monitor_);
        addHead({place, dataset, onlyDataClasses}, exposure, labelMap);
        for (std::size_t other = 1; name.empty() && other < names.size(); ++other) {
            try {
                addHead({other, dataset}, exposure, {});
            } catch (const Error& error) {
                notices_.push_back(
                    {fmt::format(R"(The head "{}" is not scored. {})", names[other], error.what()), true});
            }
        }
        scoreClips(dataset);
        return sumUp(exposure);
    }

private:
    void onHead(std::size_t place, const std::function<void()>& work) const {
        place == 0 ? work() : asHead(job_.model.heads[place].task.name, work);
    }

    [[nodiscard]] Experiment readingOf(std::size_t place, const Renames& labelMap) const {
        const ModelPlan model = modelOfHead(job_.model, place);
        const TaskSettings& task = model.head().task;
        const Experiment given = place == 0 ? settings_ : withColumnsOf(task, settings_);
        // A further head's one column may hold its classes or tags, which a map can rename.
        const bool namesClasses = place > 0 && (task.answer() == Answer::Class || task.answer() == Answer::Tags) &&
                                  given.task.targets.size() == 1;
        Experiment reading = readingFor(model, given, namesClasses ? Renames() : labelMap);
        reading.data.mayLackTargets = job_.model.heads.size() > 1;
        return reading;
    }

    [[nodiscard]] Dataset readData(const DataSettings& data, const std::string& head) const {
        Dataset dataset = listClips(data, monitor_);
        requireNoSource(dataset.clips, table_);
        requireNoSource(job_.model, table_);
        if (!dataset.whyUnlabelled.empty() && data.mayLackTargets) {
            refuse(
                R"({}: no column is plainly that of the head "{}". If there is one, name it in data.label. Or score another head alone, with --head.)",
                listed(data.sources), head);
        }
        if (!dataset.whyUnlabelled.empty()) {
            refuse("{}", dataset.whyUnlabelled);
        }
        readAudio(dataset, data, job_.model.spec.audioFormat().window, monitor_);
        return dataset;
    }

    void addHead(ScoredHead unread, const Exposure& exposure, const Renames& labelMap) {
        const std::size_t place = unread.place;
        std::list<ScoredHead> added; // Its scorer refers to it, so it must not move.
        ScoredHead& head = added.emplace_back(std::move(unread));
        ClipIds trained;
        onHead(place, [&] {
            const Experiment reading = readingOf(place, labelMap);
            head.readTargets(job_.model, reading, labelMap);
            trained = withTrained_ ? ClipIds() : leaveOutTrained(head.dataset, exposure);
            head.start(reading.data, extensionOf(table_.native()) == ".tsv" ? '\t' : ',');
        });
        heads_.splice(heads_.end(), added);
        trained_.insert(trained.begin(), trained.end());
    }

    void scoreClips(const Dataset& dataset) {
        std::set<std::size_t> wanted;
        for (const ScoredHead& head : heads_) {
            wanted.insert(head.ids.begin(), head.ids.end());
        }
        ids_.assign(wanted.begin(), wanted.end());
        std::ranges::transform(ids_, std::back_inserter(job_.clips), [&](std::size_t id) { return dataset.clips[id]; });
        auto output =
            table_.empty() ? nullptr : std::make_unique<AtomicFile>(table_); // A bad place shows before the work.
        readOutputs(job_, settings_, monitor_, [&](std::size_t clip, const ClipOutputs& outputs) {
            for (ScoredHead& head : heads_) {
                head.add(ids_[clip], outputs);
            }
        });
        if (output) {
            output->write(heads_.front().scorer->table());
            output->commit();
        }
    }

    [[nodiscard]] Evaluation sumUp(const Exposure& exposure) const {
        const std::size_t trained = trained_.size();
        std::vector<HeadScores> scores;
        for (const ScoredHead& head : heads_) {
            const TaskSettings& task = head.model.head().task;
            scores.push_back({task.name, task.kind, task.weight, head.scorer->totals()});
        }
        const ScoredHead& first = heads_.front();
        const Dataset& dataset = first.dataset;
        Evaluation evaluation{first.model.head().task.kind,
                              scoresOfHeads(scores),
                              first.model.head().labels,
                              noticesOf(job_, first),
                              first.scorer->table(),
                              trained,
                              exposure.caveatsFor(dataset, ids_)};
        if (dataset.groupColumn.empty() && !labelsNameSpeakers(dataset, first.ids)) {
            addNewKinds(evaluation.caveats, {noSpeakersCaveat()});
        }
        if (const std::size_t relabelled = countRelabelled(dataset.clips, first.ids); relabelled > 0) {
            evaluation.caveats.push_back(relabelledCaveat(relabelled, first.ids.size()));
        }
        if (trained > 0) {
            evaluation.notices.push_back(
                {fmt::format("Left out, as the model has trained on their audio: {}.", counted(trained, "clip")),
                 true});
        }
        for (const ScoredHead& head : heads_) {
            if (const auto& labels = head.model.head().labels;
                labels.size() < job_.model.heads[head.place].labels.size()) {
                evaluation.notices.push_back(
                    head.onlyDataClasses
                        ? Notice{fmt::format("The model chose only among the data's classes: {}.", listed(labels))}
                        : Notice{fmt::format("The data has a column for only {}. A label map can name others.",
                                             listed(labels)),
                                 true});
            }
        }
        std::ranges::copy(notices_, std::back_inserter(evaluation.notices));
        return evaluation;
    }

    const Experiment& settings_;
    const fs::path& table_;
    const Monitor& monitor_;
    bool withTrained_;
    InferenceJob job_;
    std::list<ScoredHead> heads_;
    ClipIds ids_;                   ///< That any head scores.
    std::set<std::size_t> trained_; ///< Left out by any head, as the model has trained on them.
    std::vector<Notice> notices_;
};

} // namespace

Evaluation evaluateModel(const Experiment& settings, const Renames& labelMap, const fs::path& table,
                         const Monitor& monitor, bool withTrained, const std::string& head, bool onlyDataClasses) {
    return Evaluator(settings, table, monitor, withTrained).run(head, labelMap, onlyDataClasses);
}

} // namespace headroom
