#pragma once

#include "jobs/requests.h"
#include "memory/planner/forecast.h"
#include "ui/state/background_task.h"

namespace headroom {

class RunController;
class Workbench;

/// The forecast of the experiment being edited, which follows every change in the background, and the measurements
/// that the user asks for.
class Forecaster : public QObject {
    Q_OBJECT

public:
    Forecaster(const Workbench& workbench, const RunController& run);

    /// Null while there is none; whyNone() then says what it lacks.
    [[nodiscard]] const Forecast* forecast() const { return forecast_ ? &*forecast_ : nullptr; }
    [[nodiscard]] QString whyNone() const { return task_.problem().isEmpty() ? lacking_ : task_.problem(); }
    [[nodiscard]] bool isBusy() const { return task_.isBusy(); }

    // These two change the forecast alone, never a run. Empty: the dataset, and the machine that would train.
    void setStatedClips(const QString& text);
    void setGpu(const QString& name);
    [[nodiscard]] const QString& statedClips() const { return statedClips_; }
    [[nodiscard]] const QString& gpu() const { return gpu_; }

    /// Both need this machine's device to themselves, and a profile needs the dataset too.
    [[nodiscard]] bool canTime() const;
    [[nodiscard]] bool canProfile() const;
    void startTrial();
    void startProfile();
    void cancelMeasuring() { measuring_.cancel(); }
    [[nodiscard]] const BackgroundTask& measuring() const { return measuring_; }
    /// Each is dropped when the experiment changes.
    [[nodiscard]] const std::optional<ExpectedTime>& expectedTime() const { return time_; }
    [[nodiscard]] const std::optional<Profile>& profile() const { return profile_; }

signals:
    void changed();
    void profiled(const Profile& profile);

private:
    using WorkloadUse = std::function<std::function<void()>(const Workload&, const Monitor&)>;

    [[nodiscard]] bool canMeasure() const;
    void restart();
    void refresh();
    /// Work that owns a copy of all that the workload refers to.
    [[nodiscard]] BackgroundTask::Work withWorkload(const WorkloadUse& use) const;

    const Workbench& workbench_;
    const RunController& run_;
    QString statedClips_;
    QString gpu_;
    QString lacking_;
    std::optional<Forecast> forecast_;
    std::optional<ExpectedTime> time_;
    std::optional<Profile> profile_;
    BackgroundTask task_;
    BackgroundTask measuring_;
};

} // namespace headroom
