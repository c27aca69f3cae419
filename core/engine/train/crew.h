#pragma once

#include "engine/train/executor.h"

namespace headroom {

/// The files of tensors that a run keeps.
enum class Kept { Frozen, Trained, Moments };

/// A tensor's part of such a file. Empty if the learner does not have it.
NamedTensors keptPartOf(Learner& learner, TensorId id, Kept what);
/// Does nothing if `checkpoint` is empty.
void restoreOptimizer(Learner& learner, const fs::path& checkpoint);

/// Those who do a run's work, as its trainer sees them. As it is, that is one session.
class Crew {
public:
    /// Both must outlive it.
    Crew(const Job& job, Executor& executor) : job_(job), executor_(executor) {}
    virtual ~Crew() = default;

    /// With the optimizer of `checkpoint`, unless that is empty.
    virtual void load(const Monitor& monitor, const fs::path& checkpoint);
    virtual Learner::Outcome step(std::int64_t number, LossScale& lossScale) {
        return executor_.step(number, lossScale);
    }
    /// Null if the part has no clips.
    virtual std::unique_ptr<Scorer> evaluate(Part part) { return executor_.evaluate(part); }
    virtual void flushMemory() { executor_.flushMemory(); }

    /// Whether all tensors are those of one step, and within reach.
    [[nodiscard]] virtual bool canSave();
    void write(const fs::path& file, Kept what);
    /// Replaces the trained weights.
    virtual void readWeights(const fs::path& file);
    /// Valid until the next call.
    virtual NamedTensors fetch(TensorId id, Kept what) { return keptPartOf(*executor_.learner(), id, what); }

protected:
    [[nodiscard]] const Job& job() const { return job_; }
    [[nodiscard]] Executor& executor() const { return executor_; }
    [[nodiscard]] std::vector<std::pair<std::string, Shape>> shapesOf(TensorId id, Kept what) const;

private:
    const Job& job_;
    Executor& executor_;
};

} // namespace headroom
