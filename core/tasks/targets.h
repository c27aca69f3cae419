#pragma once

#include "data/dataset.h"
#include "models/model_spec.h"

namespace headroom {

/// What the head should give for a clip.
struct Target {
    std::string text;                 ///< The class, the speaker or the transcript.
    std::size_t label = 0;            ///< That class's or training speaker's place among the head's labels.
    std::vector<float> values;        ///< The numbers of a regression, or a soft label.
    std::vector<std::int64_t> tokens; ///< The places of a transcript's tokens, or of the tags.
    bool isMissing = false;           ///< Only with several heads. The clip then neither trains nor scores this one.
};

struct Targets {
    /// The head's, where the columns or the vocabulary decide them. Classes and speakers depend on the split.
    std::vector<std::string> labels;
    std::vector<Target> byClip;
    std::vector<std::string> columns; ///< That they were read from. Empty for plain classes.

    /// Sets each clip's label by its text. One that is not among the labels gets their count.
    void number(const std::vector<std::string>& names);
    /// Those of the clips that have a target.
    [[nodiscard]] ClipIds among(ClipIds ids) const;
};

/// What a task reads its targets with.
struct TargetReader {
    Dataset& dataset;
    const TaskSettings& task;
    const ModelSpec& spec;
    std::string labelColumn;
    Targets targets;
    bool resumes = false;       ///< A stored run goes on with its targets, whatever a new run would refuse.
    bool mayLack = false;       ///< As DataSettings::mayLackTargets.
    bool isFurther = false;     ///< The head is not the first, so the clips' labels are not its own.
    bool emptyIsTarget = false; ///< An empty cell says something, as that a clip has no tags.

    /// Visits each usable clip that has a target. What `visit` refuses becomes a fault of the clip.
    void forEachClip(const std::function<void(const Clip&, Target&)>& visit);
    /// Settles the targets' columns: those of task.targets, or else the `usual` ones that the data has.
    void chooseColumns(std::string_view what, const std::vector<std::string>& usual, std::size_t least,
                       std::size_t most);
    static std::string cellOf(const Clip& clip, const std::string& column);
    static float numberOf(const Clip& clip, const std::string& column);
};

/// Reads each usable clip's target from its row, and makes it a fault of the clip where that fails.
Targets readTargets(Dataset& dataset, const Experiment& experiment, const ModelSpec& spec, bool isFurther = false);

/// As many labels as an experiment's head is likely to have, for a forecast that reads no targets.
std::vector<std::string> likelyLabels(const TaskSettings& task, const ModelSpec& spec, std::size_t classes,
                                      std::size_t speakers);

} // namespace headroom
