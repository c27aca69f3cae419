#pragma once

// Runs of the first release hold a fingerprint of their splits, and no list of their clips.

#include "runs/run_folder.h"
#include "tasks/job.h"
#include "tasks/kept_clips.h"

namespace headroom {

/// The clips that the first release listed, with their audio both as it was read then and as it is read now.
class FirstReading {
public:
    /// Takes a run's data from where it lay, or else from where `settings` have it. Refuses it unless it gives the
    /// run's fingerprint.
    static FirstReading ofRun(const RunFolder& run, const Experiment& settings, const Monitor& monitor);

    /// Today's clips, in that release's splits. A `fold` takes the place of the experiment's.
    [[nodiscard]] KeptClips clips(const std::optional<std::string>& fold = {}) const;
    /// Of the clips that it used, and that count as bad now.
    [[nodiscard]] const std::vector<Notice>& notices() const { return notices_; }

private:
    FirstReading(const Experiment& experiment, const ModelFiles& description, const Monitor& monitor);
    void readAsThen(const Monitor& monitor);
    void readAsNow(const Monitor& monitor);
    [[nodiscard]] Job divided(const std::optional<std::string>& fold) const;

    ModelSpec spec_;
    Job then_;
    Dataset dataset_;
    Targets targets_;
    std::vector<Notice> notices_;
};

} // namespace headroom
