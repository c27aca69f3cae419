#pragma once

#include "memory/forecast/peak_model.h"
#include "tasks/job.h"

namespace headroom {

/// All that a forecast reads. It refers to its parts, which must outlive it.
struct Workload {
    const Experiment& experiment;
    const ModelPlan& model;
    const std::vector<Clip>& clips;
    const Split& split;
    RunLength length;
};

inline Workload workloadOf(const Job& job) {
    return {job.experiment, job.model, job.dataset.clips, job.split, job.length};
}

/// The lengths of the clips that a rank sees, in its own order. A long run is followed for one epoch or 100,000 clips,
/// whichever is more. It is for one thread.
class BatchSchedule {
public:
    explicit BatchSchedule(const Workload& workload);

    struct Length {
        std::int32_t samples = 0;
        std::int32_t frames = 0;
    };

    /// The extremes of training or of evaluation. All 0 where there are no clips.
    struct Extent {
        std::size_t longestClip = 0;
        Length longest;
        Length shortest;
        std::int64_t mostFrames = 0; ///< Of a step, or of a whole split.
        std::int64_t mostClips = 0;
    };

    [[nodiscard]] const Extent& extent(bool training) const { return (training ? training_ : evaluation_).extent; }
    /// Whether the run goes on beyond what was followed.
    [[nodiscard]] bool isCutShort() const { return cutShort_; }

    /// The most decoded audio that the run holds. A clip is decoded whole, even for a crop of it, and a streamed pass
    /// holds all its clips.
    [[nodiscard]] std::int64_t audioBytes(std::int64_t streamedFrames = 0) const;
    /// Of the largest run of an evaluation's micro-batches that has no more than `limit`, or is a single one.
    [[nodiscard]] std::int64_t mostStreamedFrames(const MemoryPlan& plan, std::int64_t limit) const;

    /// The few micro-batches among which the plan's peak lies.
    [[nodiscard]] const std::vector<PassShape>& costliest(const MemoryPlan& plan, bool training) const;
    /// Every micro-batch of the first steps, or of evaluation, until `clips` are reached.
    [[nodiscard]] std::vector<PassShape> firstPasses(const MemoryPlan& plan, bool training, std::size_t clips) const;

private:
    struct Sequence {
        std::vector<Length> lengths;
        std::vector<std::size_t> groupEnds; ///< A group is a step, or a split that is evaluated.
        Extent extent;

        void add(std::size_t clip, Length length);
        void closeGroup();
    };

    struct Pass {
        std::size_t first = 0;
        std::size_t end = 0;
        std::size_t group = 0;
        std::int64_t rows = 0;
        std::int64_t longest = 0;
    };

    template <typename Visit>
    void forEachPass(const Sequence& sequence, const MemoryPlan& plan, std::size_t clips, Visit visit) const;
    /// The passes that a rank has in flight at once.
    using Window = std::vector<Pass>;
    template <typename Visit>
    void forEachWindow(const MemoryPlan& plan, bool training, Visit visit) const;
    [[nodiscard]] PassShape shapeOf(const Pass& pass, bool training) const;
    void followTraining(const Workload& workload);
    void followEvaluation(const Workload& workload);
    /// Counts its audio.
    std::int64_t samplesOf(const Clip& clip);
    [[nodiscard]] Length lengthOf(std::int64_t samples) const;

    /// In trained layers. Without a step, none is dropped.
    [[nodiscard]] double keptLayers(std::optional<RandomKey> step) const;

    const ModelPlan& model_;
    Framing framing_;
    std::int64_t mostSamples_;
    std::int64_t seed_;
    bool cutShort_ = false;
    Sequence training_;
    Sequence evaluation_;
    std::int64_t audioBytes_ = 0;
    /// By all that decides how clips are cut and which passes use gradient checkpointing.
    mutable std::map<std::array<std::int64_t, 5>, std::vector<PassShape>> costliest_;
};

} // namespace headroom
