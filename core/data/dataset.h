#pragma once

#include "base/monitor.h"
#include "data/audio.h"
#include "experiment/experiment.h"

#include <map>

namespace headroom {

enum class Part { Train, Validation, Test };
std::string_view partName(Part part);

struct Clip {
    std::filesystem::path path;
    std::string label;
    std::string group;
    std::string origin;         ///< "clips.tsv:12" for a row of a table.
    std::optional<Part> part;   ///< Set when the source itself decides the split.
    AudioInfo audio;            ///< Zero until the clip is scanned.
    std::string problem;        ///< One word; empty when the clip is usable.
    std::string problemMessage; ///< Names the file, the cause and the fix.

    [[nodiscard]] bool usable() const { return problem.empty(); }
    void setProblem(std::string kind, const std::string& message);
};

/// The list of clips, with no audio in memory.
struct Dataset {
    std::vector<Clip> clips;
    std::vector<std::string> columns; ///< Of the first table; empty for folders.
    std::string labelColumn;
    std::string groupColumn;
    std::string whyUnlabelled; ///< Why the clips have no labels, and the fix; empty when they have.
};

/// Lists the clips of every source, held-out ones included. Opens no audio.
Dataset listClips(const DataSettings& settings, const Monitor& monitor = {});

/// Finds each clip's length, and marks those that cannot be read.
void scanClips(std::vector<Clip>& clips, Verification verification, const Monitor& monitor = {});

/// What a model needs of a clip. The defaults are those of the standard wav2vec2 front end.
struct ClipWindow {
    int sampleRate = 16000;
    std::int64_t samples = 400;
    bool operator==(const ClipWindow&) const = default;
};

void markShortClips(std::vector<Clip>& clips, const ClipWindow& window);

/// Refuses clips that have problems, naming them. `fix` ends the message.
void refuseBadClips(const std::vector<Clip>& clips, std::string_view fix);

/// Each clip's path, from the deepest folder that holds them all.
std::vector<std::string> shortNames(const std::vector<Clip>& clips);

/// Counts of the usable clips.
struct DatasetSummary {
    std::int64_t usable = 0;
    double seconds = 0;
    double shortest = 0;
    double longest = 0;
    std::map<std::string, std::int64_t> labels;
    std::map<std::string, std::int64_t> groups;
    std::map<int, std::int64_t> sampleRates;
    std::map<int, std::int64_t> channels;
};

DatasetSummary summarize(const std::vector<Clip>& clips);

/// Warnings of labels, or of groups, that count as different and look the same, as "anger" and "Anger" do.
std::vector<Notice> findLookAlikes(const DatasetSummary& summary);

} // namespace headroom
