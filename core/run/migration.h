#pragma once

// Runs of the first release hold a fingerprint of their splits, and no list of their clips.

#include "plan/kept_clips.h"
#include "run/run_folder.h"

namespace headroom {

/// The clips and splits that the first release made of an experiment.
struct FirstSplit {
    Experiment experiment;
    KeptClips clips;
    std::string fingerprint;
    std::vector<Notice> notices;
};
FirstSplit firstSplitOf(const Experiment& experiment, const ModelFiles& description, const Monitor& monitor);

/// Makes a run's splits again, from its data where it lay or else where `settings` have it. Refuses them unless they
/// have the run's fingerprint.
FirstSplit recoverSplit(const RunFolder& run, const Experiment& settings, const Monitor& monitor);

} // namespace headroom
