#include "ui/state/data_store.h"

#include "data/import/sources.h"
#include "map/content_audit.h"
#include "remote/server_data.h"

#include <QThreadPool>

namespace headroom {
namespace {

/// The headers of so few clips are read before anything is shown, which spares the page a flicker.
constexpr std::size_t fewClips = 2000;

std::shared_ptr<const DataView> viewOf(Dataset dataset, const Experiment& experiment, const ModelSpec& spec,
                                       Depth depth, const Monitor& monitor,
                                       const std::shared_ptr<const ClipMap>& map = {}) {
    if (depth != Depth::Unread) {
        dataset.metadata->scan(dataset.clips, depth, monitor);
        curate(dataset, experiment.data, spec.audioFormat().window);
    }
    auto view = std::make_unique<DataView>(DataView{surveyForTask(std::move(dataset), experiment, spec, monitor)});
    monitor.check();
    if (map && map->isOf(view->dataset)) {
        view->map = map;
        view->labelChecks = auditContents(*view, *map, monitor);
    }
    view->lengths = LengthIndex(view->dataset.clips);
    view->labelsByGroup = labelsByGroup(view->dataset.clips);
    view->labelsByCorpus = labelsByCorpus(view->dataset.clips);
    view->parts = splitTable(view->dataset, view->split);
    view->folds = foldTable(view->dataset, view->split);
    view->hasOwnValidation =
        !experiment.data.validation.isSet() && !usesDefaultValidation(view->dataset, experiment.data);
    if (view->dataset.clips.size() < 10'000) {
        return view;
    }
    // Freeing a million clips would stall the window.
    return {view.release(), [](const DataView* old) { QThreadPool::globalInstance()->start([old] { delete old; }); }};
}

} // namespace

QStringList DataView::labelChoices() const {
    constexpr int mostLabels = 2000;
    QStringList labels;
    for (auto label = summary.labels.begin(); label != summary.labels.end() && labels.size() < mostLabels; ++label) {
        labels << QString::fromStdString(label->first);
    }
    return labels;
}

SheetPreview previewOf(const Sheet& sheet) {
    constexpr std::size_t mostRows = 30;
    const Table& table = sheet.table;
    SheetPreview preview{table.file, table.namedColumns()};
    for (std::size_t row = 0; row < std::min(table.rows(), mostRows); ++row) {
        preview.rows.emplace_back();
        for (std::size_t column = 0; column < table.columns.size(); ++column) {
            if (!table.columns[column].empty()) {
                preview.rows.back().emplace_back(table.cell(row, column).substr(0, 200));
            }
        }
    }
    return preview;
}

DataStore::DataStore() {
    connect(&task_, &BackgroundTask::changed, this, &DataStore::changed);
}

void DataStore::follow(const Experiment& experiment, const ModelSpec& spec) {
    const bool sameList = listingOf(experiment.data) == listingOf(experiment_.data);
    const bool sameTargets = (!experiment.task.readsColumns() && !experiment_.task.readsColumns()) ||
                             (experiment.task == experiment_.task && spec.labels == spec_.labels);
    const bool same = experiment.data == experiment_.data && sameTargets && experiment.heads == experiment_.heads &&
                      spec.audioFormat().window == spec_.audioFormat().window &&
                      experiment.train.classWeights == experiment_.train.classWeights;
    if (experiment.data.sources != experiment_.data.sources) {
        preview_.reset();
    }
    experiment_ = experiment;
    spec_ = spec;
    if (same) {
        return;
    }
    if (sameList && view_) {
        refine(view_->dataset.clips.size() <= fewClips ? std::min(wantedDepth(), Depth::Header) : Depth::Unread);
    } else {
        reload();
    }
}

void DataStore::reload() {
    view_.reset();
    map_.reset();
    holder_.reset();
    chosenDepth_.reset();
    if (experiment_.data.sources.empty()) {
        task_.cancel();
    } else {
        list();
    }
}

void DataStore::setServer(const std::optional<Server>& server) {
    server_ = server;
    if (holder_ || !view_ || (server && server->data == DataPlace::There)) {
        reload();
    }
}

void DataStore::stopReading() {
    chosenDepth_ = Depth::Unread;
    if (view_) {
        refine(Depth::Unread);
    } else {
        task_.cancel();
    }
}

void DataStore::audit() {
    chosenDepth_ = Depth::Decoded;
    if (view_) {
        refine(Depth::Decoded);
    } else if (!experiment_.data.sources.empty()) {
        list();
    }
}

void DataStore::setMap(std::shared_ptr<const ClipMap> map) {
    if (view_ && map->isOf(view_->dataset)) {
        map_ = std::move(map);
        refine(Depth::Unread);
    }
}

void DataStore::list() {
    task_.start(tr("Reading the data…"),
                [this, server = server_, settings = experiment_.data](const Monitor& monitor) -> std::function<void()> {
                    if (const auto holder = holderOf(settings, server)) {
                        return [this, holder = *holder] { listOn(holder); };
                    }
                    auto sheets = std::make_shared<std::vector<Sheet>>(readSheets(settings, monitor));
                    return [this, sheets, preview = std::make_shared<const SheetPreview>(previewOf(sheets->front()))] {
                        preview_ = preview;
                        assemble([sheets](const DataSettings& data, const Monitor& listing) {
                            return listClips(*sheets, data, listing);
                        });
                    };
                });
}

void DataStore::listOn(const Server& holder) {
    holder_ = holder;
    task_.start(tr("Reading the data…"), [this, holder, settings = experiment_.data](const Monitor& monitor) {
        // A sheet whose columns cannot be guessed is still shown, so its failure waits for the next stage.
        std::shared_ptr<const SheetPreview> preview;
        const auto keep = [&](const Sheet& sheet) { preview = std::make_shared<const SheetPreview>(previewOf(sheet)); };
        const std::shared_future<Dataset> listed =
            std::async(std::launch::deferred,
                       [holder, settings, &monitor, &keep] { return listClipsOn(holder, settings, monitor, keep); });
        listed.wait();
        return [this, preview, listed] {
            preview_ = preview;
            assemble([listed](const DataSettings&, const Monitor&) { return listed.get(); });
        };
    });
}

void DataStore::assemble(const std::function<Dataset(const DataSettings&, const Monitor&)>& clips) {
    task_.start(
        tr("Listing the clips…"), [this, clips, experiment = experiment_, spec = spec_](const Monitor& monitor) {
            Dataset dataset = clips(experiment.data, monitor);
            const Depth depth = dataset.clips.size() <= fewClips ? Depth::Header : Depth::Unread;
            return [this, view = viewOf(std::move(dataset), experiment, spec, depth, monitor)] { publish(view); };
        });
}

void DataStore::refine(Depth depth) {
    task_.start(
        depth == Depth::Decoded ? tr("Checking audio…") : tr("Updating…"),
        [this, depth, before = view_, map = map_, experiment = experiment_, spec = spec_](const Monitor& monitor) {
            monitor.check(); // Quick clicks queue work that is already out of date.
            Dataset dataset = before->dataset;
            curate(dataset, experiment.data, spec.audioFormat().window);
            return [this, view = viewOf(std::move(dataset), experiment, spec, depth, monitor, map)] { publish(view); };
        });
}

void DataStore::publish(std::shared_ptr<const DataView> view) {
    view_ = std::move(view);
    if (view_->depth < wantedDepth()) {
        refine(view_->depth == Depth::Unread ? Depth::Header : Depth::Decoded);
    }
}

Depth DataStore::wantedDepth() const {
    return chosenDepth_.value_or(depthFor(experiment_.data.verify));
}

} // namespace headroom
