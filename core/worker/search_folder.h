#pragma once

// What a search for the best model knows so far, kept in its folder.

#include "analysis/model_search.h"
#include "runs/folder_claim.h"
#include "runs/run_folder.h"
#include "worker/pooled_clips.h"

namespace headroom {

/// The stage of an encoder that has failed. Its row goes when it is tried again.
constexpr const char* remainingStages = "all that is left";

/// One line of choices. Each outer fold makes its own, and the last line, which sees every clip, makes the model's.
struct SearchLine {
    Split outer;              ///< The last has no test clips.
    std::vector<Split> inner; ///< Of its training clips.
};

/// The best that a line has found.
struct Leader {
    Json settings;     ///< Keys of an experiment. Null while there is none.
    double loss = 0;   ///< In its inner folds.
    std::string table; ///< Of its test clips.
};

class SearchFolder {
public:
    /// Claims it. Refuses one that holds anything but a search of this experiment.
    SearchFolder(fs::path root, Experiment experiment, const SearchDesign& design, const EventSink& sink,
                 const RunControl& control);

    /// The experiment with a candidate's settings, on these clips of the search's own.
    [[nodiscard]] Experiment experimentOf(const Json& settings, const Job& job, const Split& split) const;
    /// Of an encoder, on all clips. The first fixes which they are.
    Job describe(const Json& settings);

    /// Parts a sample of that many of the job's training clips, unless an earlier call or search has.
    void drawLines(const Job& job, std::size_t clips);
    [[nodiscard]] const std::vector<SearchLine>& lines() const { return lines_; }
    [[nodiscard]] const ClipIds& sample() const { return lines_.back().outer.train; }
    std::vector<Leader>& leaders() { return leaders_; }

    /// A stage that is done again replaces its row. It stores the leaders too.
    void addRow(Json row);
    void skip(const std::string& encoder, const std::string& stage, const std::string& why);
    /// Makes a run of the last line's leader, unless it has one, and gives it the folds' score. It learns from the
    /// sample, or from `all` clips.
    void keepModel(bool all, PooledClips* shared);
    /// Trains in a folder within, and throws unless that finishes. `activity` stands for its steps.
    RunSummary train(const Experiment& experiment, const std::string& name, const std::string& activity,
                     PooledClips* shared);
    void store();
    void end(const std::optional<Failure>& failure);

    [[nodiscard]] const fs::path& root() const { return root_; }
    [[nodiscard]] const Experiment& experiment() const { return experiment_; }
    [[nodiscard]] const Monitor& monitor() const { return monitor_; }
    /// What is put here is stored with the next row.
    Json& record() { return record_; }
    [[nodiscard]] double secondsLeft() const { return 60 * record_["minutes"].get<double>() - watch_.seconds(); }
    /// The names of the lines' work, which a later call need not repeat.
    [[nodiscard]] bool isDone(const std::string& work) const;
    void markDone(const std::string& work);

private:
    void publishScore();

    fs::path root_;
    Experiment experiment_;
    const EventSink& sink_;
    const RunControl& control_;
    Monitor monitor_;
    Stopwatch watch_;
    std::optional<FolderClaim> claim_;
    Json record_;
    double earlierSeconds_ = 0;
    std::vector<SearchLine> lines_;
    std::vector<Leader> leaders_;
};

} // namespace headroom
