#pragma once

#include "ops/torch/parameters.h"

namespace headroom {

/// What a streamed model keeps from one streamed pass to the next.
struct Streaming {
    int blocks = 0;
    bool inputsInFile = false;
    Bus bus;
    at::Tensor blockInputs; ///< On the host, as large as any streamed pass has needed.
};

/// The tensors of a ModelPlan, which must outlive it.
struct Model {
    Model(const ModelPlan& modelPlan, Compute where, std::int64_t seed, const Monitor& monitor = {},
          const MemoryPlan& placement = {});
    Model(const Model&) = delete;
    Model& operator=(const Model&) = delete;

    /// Moves the weights to where a plan has them. After a failure it must be repeated before any pass.
    void place(const MemoryPlan& placement);
    /// With the optimizer's share.
    [[nodiscard]] OffDevice offDevice() const;

    const ModelPlan& plan;
    Compute compute;
    HostStore host;
    Parameters parameters;
    std::unique_ptr<Streaming> streaming; ///< Null unless blocks are streamed.
};

} // namespace headroom
