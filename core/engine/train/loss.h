#pragma once

#include "engine/train/forward.h"
#include "tasks/job.h"

namespace headroom {

/// A task's loss, as a function of sums over the step's clips. So no cut into micro-batches changes it.
class Task {
public:
    virtual ~Task() = default;
    /// Of a micro-batch, in fp64.
    [[nodiscard]] virtual at::Tensor sums(const ClipIds& clips, const Outputs& outputs) const = 0;
    /// Unless the task spansBatch(), it is linear in the sums.
    [[nodiscard]] virtual at::Tensor loss(const ClipIds& step, const at::Tensor& sums) const = 0;
};

/// The job must outlive the task.
std::unique_ptr<Task> makeTask(const Job& job);

} // namespace headroom
