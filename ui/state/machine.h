#pragma once

#include "experiment/experiment.h"
#include "setup/system_report.h"
#include "ui/state/background_task.h"

namespace headroom {

/// What this machine has for training, and the downloads and clearings that change it.
class Machine : public QObject {
    Q_OBJECT

public:
    /// Nothing until the first examine() is done.
    [[nodiscard]] const std::optional<SystemReport>& report() const { return report_; }
    [[nodiscard]] BackgroundTask& task() { return task_; }
    /// What the latest download or clearing did.
    [[nodiscard]] const QString& outcome() const { return outcome_; }

    /// Does nothing while other work goes on, for that ends in a new report anyway.
    void examine();
    void fetchTorch(const TorchBuild& build);
    void fetchModel(const ModelSettings& model);
    void clear(const std::string& cache);

signals:
    void examined();

private:
    /// `change` gives the outcome.
    void start(const QString& activity, const std::function<std::string(const Monitor&)>& change);

    std::optional<SystemReport> report_;
    QString outcome_;
    BackgroundTask task_;
};

} // namespace headroom
