#pragma once

// The list that a run keeps of its clips, so that it resumes with the same splits and can tell what it trained on.

#include "base/files.h"
#include "data/split.h"
#include "tasks/targets.h"

namespace headroom {

struct KeptClip {
    std::size_t row = 0;        ///< Its place among the dataset's clips.
    AudioSource source{{}, {}}; ///< With its checksums. That of its content is as in a Footprint.
    std::string speaker;
    std::string stated; ///< The split or the fold that the data itself gives it.
    std::string target;
    AudioInfo audio;
    std::optional<Part> part;
    Problem leftOut = Problem::None; ///< Why it has no part.
    bool firstFormat = false;        ///< As in DataSettings.
};
using KeptClips = std::vector<KeptClip>;

/// Every clip whose audio could be read.
KeptClips keepClips(const Dataset& dataset, const DataSettings& settings, const Targets& targets, const Split& split);
void writeKeptClips(const KeptClips& clips, const fs::path& file);
KeptClips readKeptClips(const fs::path& file);

/// As readAudio(), but the clips that a run has `used` stay usable if only a filter or a column speaks against them.
void readAudioWith(const ClipIds& used, Dataset& dataset, const DataSettings& settings, const ClipWindow& window,
                   const Monitor& monitor);
/// Refuses data whose clips, speakers, own splits, targets or audio are not those of the list, and names the first that
/// differs.
void requireKeptClips(const Dataset& dataset, const DataSettings& settings, const Targets& targets,
                      const KeptClips& kept);
/// Leaves out the clips that have no part in the list.
Split restoreSplit(Dataset& dataset, const KeptClips& kept);

} // namespace headroom
