#pragma once

#include "hardware/gpus.h"
#include "remote/server.h"
#include "ui/state/background_task.h"

namespace headroom {

/// Where runs and watched scripts start, and the GPUs that are there.
class ServerChoice : public QObject {
    Q_OBJECT

public:
    ServerChoice();

    /// Nothing for this machine.
    [[nodiscard]] const std::optional<Server>& server() const { return server_; }
    /// Empty for this machine.
    [[nodiscard]] QString host() const;
    void choose(const std::optional<Server>& server);
    /// They are looked for in the background.
    [[nodiscard]] const std::vector<Gpu>& gpus() const { return gpus_; }
    void lookForGpus();

signals:
    void chosen();
    void gpusChanged();

private:
    void setGpus(std::vector<Gpu> gpus);

    std::optional<Server> server_;
    std::vector<Gpu> gpus_;
    BackgroundTask looking_;
};

} // namespace headroom
