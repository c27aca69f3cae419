#pragma once

// Copies between the host and a device. With FastPaths::pinnedCopies, the host does not wait for them.

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/Event.h>

namespace headroom {

c10::Stream currentStream(c10::Device device);
/// For memory that a stream may still be using. LibTorch records an event as it frees such memory, and if CUDA has
/// failed, that throws in a destructor and ends the process. The allocators no longer know the tensor after this.
void makeSafeToFree(const at::Tensor& tensor);

/// On the CPU it is `onHost` itself. For a GPU, that may be freed at once, and changed unless it is from stagingFor().
at::Tensor upload(const at::Tensor& onHost, c10::Device device);

/// fp32 memory on the host, which upload() takes to this device with no copy in between.
at::Tensor stagingFor(at::IntArrayRef shape, c10::Device device);

/// A copy on any device.
template <typename Element>
at::Tensor upload(const std::vector<Element>& values, at::ScalarType type, c10::Device device) {
    // from_blob() takes no const pointer, and only reads here.
    const at::Tensor view = at::from_blob(const_cast<Element*>(values.data()), {std::ssize(values)}, type);
    return device.is_cpu() ? view.clone() : upload(view, device);
}

/// A tensor's values on their way to the host. One that is there already is shared.
class Download {
public:
    explicit Download(const at::Tensor& source);

    [[nodiscard]] bool hasArrived() const { return !arrival_ || arrival_->query(); }
    /// It waits if need be.
    [[nodiscard]] const at::Tensor& values() const;

private:
    at::Tensor onHost_;
    std::optional<c10::Event> arrival_;
};

} // namespace headroom
