#include "ui/state/workbench.h"

#include "base/system.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "ui/common/widgets.h"

namespace headroom {
namespace {

/// The settings that decide which clips there are, without those that only divide them.
DataSettings listingOf(DataSettings settings) {
    settings.validation = {.source = settings.validation.source};
    settings.test = {.source = settings.test.source};
    settings.splitSeed = 0;
    settings.skipBadClips = false;
    settings.maxClipSeconds.reset();
    return settings;
}

DataPreview previewData(const Dataset& scanned, const DataSettings& settings, const ClipWindow& window) {
    DataPreview preview{scanned};
    markShortClips(preview.dataset.clips, window);
    preview.summary = summarize(preview.dataset.clips);
    preview.parts.resize(scanned.clips.size());
    preview.problem = qt(scanned.whyUnlabelled);
    try {
        preview.split = splitDataset(preview.dataset, settings);
    } catch (const Error& error) {
        preview.problem = qt(error.what());
    }
    for (const Part part : {Part::Train, Part::Validation, Part::Test}) {
        for (const std::size_t id : preview.split.of(part)) {
            preview.parts[id] = part;
        }
    }
    return preview;
}

} // namespace

Workbench::Workbench() {
    connect(&dataTask_, &BackgroundTask::changed, this, &Workbench::dataChanged);
    connect(&modelTask_, &BackgroundTask::changed, this, &Workbench::modelChanged);
}

void Workbench::replace(const Experiment& experiment, const std::filesystem::path& file) {
    file_ = file;
    saved_ = experiment;
    refusals_.clear();
    adopt(experiment);
}

void Workbench::saveAs(const std::filesystem::path& file) {
    saveExperiment(file, experiment_);
    file_ = resolvePath(file);
    saved_ = experiment_;
    emit experimentChanged();
}

void Workbench::set(const std::string& key, const Json& value) {
    Experiment changed = experiment_;
    refusals_.erase(key);
    try {
        setKey(changed, key, value, {file_.empty() ? "." : file_.parent_path(), true});
    } catch (const Error& error) {
        refusals_[key] = qt(error.what());
    }
    if (data_ && changed.data.sources != experiment_.data.sources) { // Not a slip in a path that is being corrected.
        setDataSource(changed.data.sources);
        return;
    }
    adopt(changed);
}

void Workbench::apply(const Advice& advice) {
    set(advice.key, parseTypedValue(advice.value));
}

void Workbench::setDataSource(const std::vector<std::string>& sources) {
    Experiment changed = experiment_;
    if (!changed.data.sources.empty() && changed.data.sources != sources) {
        changed.data = {.maxClipSeconds = changed.data.maxClipSeconds};
        changed.notes.clear();
        changed.train.classWeights.byLabel.clear();
    }
    changed.data.sources = sources;
    std::erase_if(refusals_, [](const auto& refusal) { return refusal.first.starts_with("data."); });
    const bool same = changed.data == experiment_.data;
    adopt(changed);
    if (same) {
        reload();
    }
}

QString Workbench::refusalOf(const std::string& key) const {
    return refusals_.contains(key) ? refusals_.at(key) : QString();
}

QString Workbench::firstRefusal() const {
    return refusals_.empty() ? QString() : refusals_.begin()->second;
}

QString Workbench::defaultHint(const std::string& key) const {
    const auto own = [](double value) { return tr("%1, the model's").arg(value); };
    std::map<std::string, QString> hints{{"data.source", tr("a table, a folder or a glob")},
                                         {"model.source", tr("a name on huggingface.co, or a folder")},
                                         {"model.taps", tr("the top layer")},
                                         {"data.root", tr("the table's folder")},
                                         {"data.path_column", tr("guessed")},
                                         {"data.validation_groups", tr("such as 13, 14")},
                                         {"data.validation", experiment_.data.validation.isSet() ? "" : "0.2"},
                                         {"train.epochs", experiment_.train.maxSteps ? tr("as needed") : "10"},
                                         {"train.max_steps", tr("no limit")},
                                         {"data.max_clip_seconds", tr("no limit")},
                                         {"memory.cache_folder", "~/.cache/headroom/frozen"},
                                         {"train.head_learning_rate", tr("the same")},
                                         {"train.patience", tr("never stop early")}};
    if (data_) {
        hints["data.label"] = qt(data_->dataset.labelColumn);
        hints["data.group"] = qt(data_->dataset.groupColumn);
    }
    if (spec_) {
        hints["model.dropout"] = own(spec_->dropout.hidden);
        hints["model.layerdrop"] = own(spec_->layerdrop);
        hints["model.time_mask"] = own(spec_->timeMask.probability);
    }
    return hints[key];
}

void Workbench::reload() {
    scanned_.reset();
    loadModel();
    loadData();
}

std::filesystem::path Workbench::runsFolder() const {
    if (!runsFolder_.empty()) {
        return runsFolder_;
    }
    return file_.empty() ? resolvePath("~/headroom-runs") : file_.parent_path() / "runs";
}

void Workbench::setRunsFolder(const std::filesystem::path& folder) {
    runsFolder_ = folder;
    emit experimentChanged();
}

void Workbench::adopt(const Experiment& experiment) {
    const Experiment before = std::exchange(experiment_, experiment);
    if (listingOf(before.data) != listingOf(experiment_.data)) {
        scanned_.reset();
    }
    if (before.data != experiment_.data) {
        loadData();
    }
    if (before.model.source != experiment_.model.source) {
        loadModel();
    }
    emit experimentChanged();
}

void Workbench::loadData() {
    if (!scanned_) {
        data_.reset();
    }
    if (experiment_.data.sources.empty()) {
        dataTask_.cancel();
        return;
    }
    const ClipWindow window = spec_ ? spec_->audioFormat().window : ClipWindow();
    dataTask_.start(tr("Reading the data…"), [this, known = scanned_, settings = experiment_.data,
                                              window](const Monitor& monitor) {
        auto scanned = known;
        if (!scanned) {
            Dataset dataset = listClips(settings, monitor);
            scanClips(dataset.clips, settings.verify, monitor);
            scanned = std::make_shared<const Dataset>(std::move(dataset));
        }
        return [this, scanned, preview = std::make_shared<const DataPreview>(previewData(*scanned, settings, window))] {
            scanned_ = scanned;
            data_ = preview;
        };
    });
}

void Workbench::loadModel() {
    const ClipWindow before = spec_ ? spec_->audioFormat().window : ClipWindow();
    spec_.reset();
    if (experiment_.model.source.empty()) {
        modelTask_.cancel();
        return;
    }
    modelTask_.start(
        tr("Reading the model…"), [this, before, source = experiment_.model.source](const Monitor& monitor) {
            return [this, before, spec = readModelSpec(locateModel(source, ModelPart::Description, monitor))] {
                spec_ = spec;
                if (spec.audioFormat().window != before) { // Other clips are too short now.
                    loadData();
                }
            };
        });
}

} // namespace headroom
