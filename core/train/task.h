#pragma once

#include "model/encoder.h"
#include "plan/job.h"

namespace headroom {

/// Totals a task's outputs over many micro-batches, and keeps no tensor.
class Scorer {
public:
    virtual ~Scorer() = default;
    virtual void add(std::size_t clip, std::span<const float> outputs) = 0;
    [[nodiscard]] virtual Scores totals() const = 0;
    /// One row per clip, if the scorer was asked to keep them.
    [[nodiscard]] virtual std::string table() const = 0;
};

/// What the trainer needs to know of a task: its head, its loss with the normaliser, and its scores.
class Task {
public:
    virtual ~Task() = default;
    [[nodiscard]] virtual at::Tensor outputs(Encoded encoded) const = 0;
    /// A sum over the clips, so that the parts of a step add up to the whole.
    [[nodiscard]] virtual at::Tensor summedLoss(const ClipIds& clips, const at::Tensor& outputs) const = 0;
    /// What the summed loss of a whole step is divided by.
    [[nodiscard]] virtual double normaliser(const ClipIds& clips) const = 0;
    [[nodiscard]] virtual std::unique_ptr<Scorer> makeScorer(bool keepRows) const = 0;
};

/// The job must outlive the task.
std::unique_ptr<Task> makeTask(const Job& job);

} // namespace headroom
