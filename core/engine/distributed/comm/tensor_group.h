#pragma once

#include "engine/distributed/group/process_group.h"

#include <ATen/core/Tensor.h>

namespace headroom {

/// A process group with collectives on tensors of its device. All ranks start the same ones, in the same order.
class TensorGroup : public ProcessGroup {
public:
    /// Whether the next collectives go through the host, as they must while any rank has its tensors there.
    virtual void goThroughHost(bool throughHost) = 0;
    [[nodiscard]] virtual bool goesThroughHost() const = 0;
    /// In place. Autograd's thread may call it, unless they go through the host.
    virtual void startSum(const at::Tensor& tensor) = 0;
    virtual void startBroadcast(const at::Tensor& tensor, int from) = 0;
    virtual void finishCollectives() = 0;
    /// "gloo" or "nccl", once useDevice() has chosen.
    [[nodiscard]] virtual std::string backend() const = 0;
};

/// Over c10d's process groups: Gloo for messages and the CPU's tensors, and NCCL for those of GPUs.
std::unique_ptr<TensorGroup> joinProcessGroup(const RankPlace& place, Watchdog::Settings settings,
                                              const RunControl& control);

} // namespace headroom
