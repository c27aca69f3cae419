#pragma once

#include "base/monitor.h"
#include "hardware/torch/bus.h"
#include "hardware/torch/host_store.h"
#include "hardware/torch/inventory.h"
#include "models/flat_buffers.h"
#include "ops/torch/tensor_file.h"

namespace headroom {

/// A part of a flat buffer as a tensor of its own. It keeps the buffer alive, and autograd does not take it for a view.
at::Tensor tensorWithin(const at::Tensor& buffer, std::int64_t first, at::IntArrayRef shape);

/// The weights of a planned model, in fp32, in flat buffers by block. Each buffer has its home on the device or, if the
/// plan streams it, on the host.
class Parameters {
public:
    enum class Home { Device, Ram, File, Checkpoint };

    struct Buffer : FlatBuffer {
        Home home = Home::Device;
        at::Tensor values; ///< Undefined where the home is the checkpoint.
        /// Memory that lasts from step to step: on the host for a streamed buffer, and on the device for a replica's
        /// other ones. So a replica that is out of memory can still complete a step's collectives.
        at::Tensor gradient;

        [[nodiscard]] bool isStreamed() const { return home != Home::Device; }
    };

    /// The plan and the store must outlive it.
    Parameters(const ModelPlan& plan, c10::Device device, const HostStore& store, const MemoryPlan& placement,
               std::int64_t seed, const Monitor& monitor);

    /// On the device, for an operation. Undefined for noTensor, and for a tensor of another stage.
    [[nodiscard]] at::Tensor operator[](TensorId id) const;
    /// At its home, with the step's gradient. A frozen one may be a copy, and must not be written to.
    [[nodiscard]] at::Tensor atHome(TensorId id) const;
    [[nodiscard]] const TensorSpec& specOf(TensorId id) const;

    [[nodiscard]] const ModelPlan& plan() const { return plan_; }
    [[nodiscard]] c10::Device device() const { return device_; }
    /// From the input up.
    [[nodiscard]] const std::vector<Buffer>& buffers() const { return buffers_; }
    [[nodiscard]] AllocationTag tagOf(Block block, TensorKind kind) const;
    /// What they hold there between steps.
    [[nodiscard]] std::int64_t deviceBytes() const;

    /// Those that train. They require gradients; no others do.
    [[nodiscard]] std::vector<TensorId> trainedIds() const;
    /// Of those, at their homes.
    [[nodiscard]] NamedTensors trained() const;

    /// Between steps, moves each buffer to where the plan has it. After a failure nothing is lost, and it can be
    /// retried.
    void place(const MemoryPlan& placement);
    /// Gives every weight that trains a gradient. Those on the device are zeros, for micro-batches to add to.
    void holdGradients() const;

    /// A streamed buffer's values, for the bus.
    [[nodiscard]] std::vector<Bus::Part> partsOf(const Buffer& buffer) const;
    /// Until takeBack(), operations get this copy of a streamed buffer, and add to `gradient` if that is defined.
    void lend(const Buffer& buffer, const at::Tensor& values, const at::Tensor& gradient) const;
    void takeBack(const Buffer& buffer) const noexcept;

    /// Over the last dimension, in fp32.
    [[nodiscard]] at::Tensor layerNorm(const at::Tensor& input, const Affine& layer, double epsilon) const;
    [[nodiscard]] at::Tensor as(TensorId id, at::ScalarType type) const;

private:
    [[nodiscard]] Home homeOf(const FlatBuffer& buffer, const MemoryPlan& placement) const;
    [[nodiscard]] at::Tensor gradientFor(const Buffer& buffer, Home home, const MemoryPlan& placement) const;
    /// Gives the buffer that home, with tensors that `fill` has filled, or else leaves it as it was.
    void settle(Buffer& buffer, const MemoryPlan& placement,
                const std::function<void(TensorId, const at::Tensor&)>& fill);

    const ModelPlan& plan_;
    c10::Device device_;
    const HostStore& store_;
    std::vector<Buffer> buffers_;
    std::vector<at::Tensor> homes_;
    /// Frozen tensors in their checkpoint. They are mapped as they are loaded, since the file may later be replaced.
    std::vector<at::Tensor> mapped_;
    mutable std::vector<at::Tensor> onDevice_;
};

} // namespace headroom
