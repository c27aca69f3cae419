#include "ui/state/server_choice.h"

#include "remote/facts.h"

#include <utility>

namespace headroom {

ServerChoice::ServerChoice() {
    lookForGpus();
}

QString ServerChoice::host() const {
    return server_ ? QString::fromStdString(server_->host) : QString();
}

void ServerChoice::choose(const std::optional<Server>& server) {
    if (std::exchange(server_, server) != server) {
        setGpus({});
        lookForGpus();
        emit chosen();
    }
}

void ServerChoice::lookForGpus() {
    looking_.start({}, [this, server = server_](const Monitor& monitor) {
        return [this, gpus = server ? examineServer(*server, monitor).gpus : installedGpus()] { setGpus(gpus); };
    });
}

void ServerChoice::setGpus(std::vector<Gpu> gpus) {
    if (!gpus.empty() || !gpus_.empty()) {
        gpus_ = std::move(gpus);
        emit gpusChanged();
    }
}

} // namespace headroom
