#include "ui/state/workbench.h"

#include "base/system.h"
#include "base/text.h"
#include "experiment/experiment_file.h"
#include "experiment/heads.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "memory/planner/cache_plan.h"
#include "remote/facts.h"
#include "remote/server_data.h"
#include "runs/stored_model.h"
#include "setup/examples.h"
#include "tasks/several_heads.h"
#include "ui/common/widgets.h"

#include <utility>

namespace headroom {
namespace {

void dropHead(Experiment& experiment, const std::string& name) {
    setKey(experiment, "heads." + name, nullptr);
    const std::string& best = experiment.train.best;
    if (headAndMetric(best).first == name || (best == totalLossName && experiment.heads.empty())) {
        setKey(experiment, "train.best", nullptr);
    }
}

} // namespace

class Workbench::Edit : public QUndoCommand {
public:
    Edit(Workbench& workbench, Experiment after)
        : workbench_(workbench), before_(workbench.experiment_), after_(std::move(after)) {
        std::vector<std::string> names;
        for (const Key& key : experimentKeys()) {
            if (key.read(before_, {}) != key.read(after_, {})) {
                names.push_back(key.name);
            }
        }
        setText(qt(listed(names, 2)));
    }

    void undo() override {
        workbench_.refusals_.clear();
        workbench_.adopt(before_);
    }

    void redo() override { workbench_.adopt(after_); }

private:
    Workbench& workbench_;
    Experiment before_;
    Experiment after_;
};

Workbench::Workbench() {
    edits_.setUndoLimit(500);
    connect(&store_, &DataStore::changed, this, &Workbench::dataChanged);
    connect(&modelTask_, &BackgroundTask::changed, this, &Workbench::modelChanged);
    connect(&serverChoice_, &ServerChoice::chosen, this, [this] {
        store_.setServer(server());
        loadModel();
    });
}

void Workbench::replace(const Experiment& experiment, const std::filesystem::path& file) {
    file_ = file;
    formerRunsFolders_.clear();
    saved_ = experiment;
    refusals_.clear();
    edits_.clear();
    emit subjectChanged();
    adopt(experiment);
}

void Workbench::saveAs(const std::filesystem::path& file) {
    saveExperiment(file, experiment_);
    formerRunsFolders_.insert(runsFolder());
    file_ = resolvePath(file);
    formerRunsFolders_.erase(runsFolder());
    saved_ = experiment_;
    emit experimentChanged();
}

void Workbench::set(const std::string& key, const Json& value) {
    Experiment changed = experiment_;
    refusals_.erase(key);
    try {
        setKey(changed, key, value, {baseFolder(), true});
    } catch (const Error& error) {
        refusals_[key] = qt(error.what());
    }
    record(changed);
}

void Workbench::apply(const Advice& advice) {
    set(advice.key, parseTypedValue(advice.value));
}

void Workbench::removeHead(const std::string& name) {
    std::erase_if(refusals_, [&](const auto& refusal) { return refusal.first.starts_with("heads." + name + "."); });
    edit([&](Experiment& changed) { dropHead(changed, name); });
}

void Workbench::edit(const std::function<void(Experiment&)>& change) {
    Experiment changed = experiment_;
    change(changed);
    record(changed);
}

void Workbench::apply(const Fix& fix) {
    if (const auto view = data()) {
        edit([&](Experiment& changed) { applyFix(changed, view->dataset, fix); });
    }
}

void Workbench::setDataSource(const std::vector<std::string>& sources) {
    Experiment changed = experiment_;
    // The demo's model is a toy, and its folder is a cache.
    if (!std::ranges::all_of(sources, belongsToDemo)) {
        if (belongsToDemo(file_)) {
            file_.clear();
        }
        if (belongsToDemo(changed.model.source)) {
            static const Experiment blank; // GCC 12 warns wrongly of a temporary one.
            changed = blank;
        }
    }
    if (!changed.data.sources.empty() && changed.data.sources != sources) {
        // The fixes are work, and the data may only have moved. The audit tells of those that no longer match.
        changed.data = {.maxClipSeconds = changed.data.maxClipSeconds, .fixes = changed.data.fixes};
        changed.notes.clear();
        changed.train.classWeights.byLabel.clear();
        setKey(changed, "task.targets", nullptr);
        for (const HeadSettings& head : experiment_.heads) {
            dropHead(changed, head.name());
        }
    }
    changed.data.sources = sources;
    std::erase_if(refusals_, [](const auto& refusal) {
        return refusal.first.starts_with("data.") || refusal.first.starts_with("heads.");
    });
    const bool same = changed.data == experiment_.data;
    record(changed);
    if (same) {
        reload();
    }
}

void Workbench::addDataSources(const std::vector<std::string>& sources) {
    if (experiment_.data.sources.empty()) {
        setDataSource(sources);
        return;
    }
    edit([&](Experiment& changed) {
        std::vector<std::string>& all = changed.data.sources;
        for (const std::string& source : sources) {
            if (const std::string path = resolvePath(source); std::ranges::count(all, path) == 0) {
                all.push_back(path);
                changed.data.format = DataFormat::Auto; // Each source has its own.
            }
        }
    });
}

QString Workbench::refusalOf(const std::string& key) const {
    return refusals_.contains(key) ? refusals_.at(key) : QString();
}

QString Workbench::firstRefusal() const {
    return refusals_.empty() ? QString() : refusals_.begin()->second;
}

Choices Workbench::choices() const {
    try {
        return spec_ ? automaticChoices(experiment_, withOverrides(*spec_, experiment_.model, experiment_.task),
                                        likelyLabels())
                     : Choices();
    } catch (const Error&) { // The forecast shows what is wrong with the settings.
        return {};
    }
}

QString Workbench::defaultHint(const std::string& key) const {
    const auto own = [](double value) { return tr("%1 (model default)").arg(value); };
    std::map<std::string, QString> hints{{"data.source", tr("a table, a folder or a glob")},
                                         {"model.source", tr("a name on huggingface.co, or a folder")},
                                         {"model.taps", tr("the last layer")},
                                         {"data.trim_silence", tr("off; such as 30")},
                                         {"train.learning_rate", tr("automatic")},
                                         {"data.root", tr("the table's folder")},
                                         {"data.encoding", tr("detected")},
                                         {"data.pattern", tr("such as {speaker}_{label}_*")},
                                         {"data.filter", tr("such as gender = female")},
                                         {"data.folds", tr("a number, or a column")},
                                         {"data.group_within", tr("guessed")},
                                         {"data.validation_groups", tr("such as 13, 14")},
                                         {"data.validation", experiment_.data.validation.isSet() ? "" : "0.2"},
                                         {"train.epochs", experiment_.train.maxSteps ? tr("as needed") : "10"},
                                         {"train.max_steps", tr("no limit")},
                                         {"checkpoint.steps", tr("never")},
                                         {"data.max_clip_seconds", tr("no limit")},
                                         {"memory.cache_folder", qt(cacheFolderOf({}).string())},
                                         {"train.head_learning_rate", tr("same as learning rate")},
                                         {"train.block_rates", R"({ "1-6" = 1e-5 })"},
                                         {"model.lora", tr("none; such as all, or 7-12")},
                                         {"model.adapters", tr("none; such as all")},
                                         {"model.language", tr("such as fra")},
                                         {"augment.noise", tr("off; such as 10, 30")},
                                         {"augment.gain", tr("off; such as -6, 6")},
                                         {"augment.speed", tr("off; such as 0.9, 1.1")},
                                         {"task.targets", experiment_.task.answer() == Answer::Class
                                                              ? tr("none, or soft-label columns")
                                                              : tr("a column of the data")},
                                         {"train.patience", tr("no early stopping")}};
    if (experiment_.task.answer() == Answer::Tags) {
        hints["task.targets"] = tr("a column of lists, or one for each tag");
    }
    if (const auto view = data()) {
        hints["data.label"] = qt(view->dataset.labelColumn);
        hints["data.group"] = qt(view->dataset.groupColumn);
        hints["data.fold"] = view->split.foldNames.empty() ? "" : qt(view->split.foldNames.front());
        if (!view->targetColumns.empty()) {
            hints["task.targets"] = qt(listed(view->targetColumns));
        }
        if (view->hasOwnValidation) {
            hints["data.validation"] = tr("the dataset's own");
        }
    }
    if (spec_) {
        hints["model.dropout"] = own(spec_->dropout.hidden);
        hints["task.head_dropout"] =
            experiment_.task.pools() && experiment_.task.head == HeadForm::Projector ? "0" : own(spec_->dropout.head);
        hints["model.layerdrop"] = own(spec_->layerdrop);
        hints["model.time_mask"] = own(spec_->timeMask.probability);
    }
    for (const Choice& choice : choices()) {
        hints[choice.key] =
            choice.value.is_null() ? tr("from the probe") : tr("%1 (automatic)").arg(qt(values::literal(choice.value)));
    }
    for (const HeadSettings& head : experiment_.heads) {
        hints["heads." + head.name() + ".targets"] = qt(head.name());
        hints["heads." + head.name() + ".taps"] = tr("as the first head");
    }
    return hints[key];
}

void Workbench::reload() {
    loadModel();
    store_.reload();
    serverChoice_.lookForGpus();
}

BackgroundTask::Work Workbench::withDataHere(const BackgroundTask::Work& work) const {
    return [work, holder = dataHolder()](const Monitor& monitor) {
        requireDataHere(holder);
        return work(monitor);
    };
}

std::filesystem::path Workbench::runsFolder() const {
    if (!runsFolder_.empty()) {
        return runsFolder_;
    }
    return file_.empty() ? resolvePath("~/headroom-runs") : file_.parent_path() / "runs";
}

void Workbench::setRunsFolder(const std::filesystem::path& folder) {
    runsFolder_ = folder;
    formerRunsFolders_.clear();
    emit experimentChanged();
}

void Workbench::record(const Experiment& changed) {
    if (changed == experiment_) {
        adopt(changed); // A refusal may have come or gone.
    } else {
        edits_.push(new Edit(*this, changed));
    }
}

void Workbench::adopt(const Experiment& experiment) {
    const Experiment before = std::exchange(experiment_, experiment);
    if (before.data.sources != experiment_.data.sources) {
        emit subjectChanged();
    }
    followData();
    if (before.model.source != experiment_.model.source || before.model.language != experiment_.model.language) {
        loadModel();
    }
    emit experimentChanged();
}

void Workbench::followData() {
    lastSpec_ = spec_.value_or(lastSpec_);
    store_.follow(experiment_,
                  withRoomFor(withOverrides(lastSpec_, experiment_.model, experiment_.task), experiment_.heads));
}

std::vector<std::string> Workbench::likelyLabels() const {
    const auto view = data();
    return headroom::likelyLabels(experiment_.task, spec_.value(), view ? view->summary.labels.size() : 0,
                                  view ? view->summary.groups.size() : 0);
}

void Workbench::loadModel() {
    spec_.reset();
    if (experiment_.model.source.empty()) {
        modelTask_.cancel();
        return;
    }
    modelTask_.start(tr("Reading the model…"),
                     [this, on = server(), settings = experiment_.model](const Monitor& monitor) {
                         return [this, spec = readModelSpec(locateSizesOn(on, settings, monitor))] {
                             spec_ = spec;
                             followData();
                         };
                     });
}

} // namespace headroom
