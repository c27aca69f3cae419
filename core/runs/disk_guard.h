#pragma once

#include "runs/run_control.h"

#include <filesystem>

namespace headroom {

/// Repeats a write that failed for lack of space: after each way of making room, and then, if the control says so,
/// until there is room or the run is stopped.
class DiskGuard {
public:
    /// Frees some space and says what it did, or gives nothing if it had none to free.
    using Remedy = std::function<std::optional<std::string>()>;

    /// `sink` must not write to the disk. It and `control` must outlive the guard.
    DiskGuard(const EventSink& sink, const RunControl& control) : sink_(sink), control_(control) {}

    /// They are tried in the order of these calls.
    void addRemedy(Remedy remedy) { remedies_.push_back(std::move(remedy)); }
    /// `write` must leave nothing half done when it throws. Returns what was done to let it through.
    [[nodiscard]] std::vector<Notice> persist(const std::function<void()>& write) const;

private:
    void awaitRoom(const std::function<void()>& write, const Failure& failure) const;

    const EventSink& sink_;
    const RunControl& control_;
    std::vector<Remedy> remedies_;
};

/// Deletes the frozen cache's files in `cache`, if that frees space at `needy`.
std::optional<std::string> dropDiskCache(const std::filesystem::path& cache, const std::filesystem::path& needy);

} // namespace headroom
