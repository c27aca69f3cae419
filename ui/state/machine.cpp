#include "ui/state/machine.h"

#include "base/units.h"
#include "runs/stored_model.h"
#include "setup/torch_fetch.h"
#include "ui/common/widgets.h"

namespace headroom {

void Machine::examine() {
    if (!task_.isBusy()) {
        start(tr("Checking this machine…"), [](const Monitor&) { return std::string(); });
    }
}

void Machine::fetchTorch(const TorchBuild& build) {
    start(tr("Downloading LibTorch…"), [build](const Monitor& monitor) {
        return "Downloaded LibTorch " + fetchLibTorch(build, monitor).title() + ".";
    });
}

void Machine::fetchModel(const ModelSettings& model) {
    start(tr("Downloading %1…").arg(qt(model.source)), [model](const Monitor& monitor) {
        locateSource(model, ModelPart::Everything, monitor);
        return model.source + " is on this machine, and needs no network.";
    });
}

void Machine::clear(const std::string& cache) {
    start(tr("Clearing %1…").arg(qt(cache)),
          [cache](const Monitor&) { return "Cleared " + cache + ": " + formatBytes(clearCache(cache)) + "."; });
}

void Machine::start(const QString& activity, const std::function<std::string(const Monitor&)>& change) {
    outcome_.clear();
    task_.start(activity, [this, change](const Monitor& monitor) {
        const QString outcome = qt(change(monitor));
        SystemReport report = examineSystem();
        report.caches = listCaches();
        return [this, outcome, report] {
            outcome_ = outcome;
            report_ = report;
            emit examined();
        };
    });
}

} // namespace headroom
