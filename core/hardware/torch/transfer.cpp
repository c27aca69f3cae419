#include "hardware/torch/transfer.h"

#include "base/units.h"
#include "hardware/torch/compute.h"

#include <ATen/ops/empty.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <map>

namespace headroom {
namespace {

/// Always the same one, since the allocator keeps memory for each stream apart.
c10::Stream sideStream(c10::Device device) {
    static thread_local std::map<c10::DeviceIndex, c10::Stream> streams;
    if (!streams.contains(device.index())) {
        streams.emplace(device.index(), c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device));
    }
    return streams.at(device.index());
}

void freeUnlessCudaIsLost(void* held) {
    const std::unique_ptr<c10::DataPtr> memory(static_cast<c10::DataPtr*>(held));
    try {
        memory->get_deleter()(memory->release_context());
    } catch (const c10::Error&) { // The error is sticky, so the next call reports it.
    }
}

} // namespace

c10::Stream currentStream(c10::Device device) {
    return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

void makeSafeToFree(const at::Tensor& tensor) {
    const c10::Storage& storage = tensor.storage();
    auto* memory = new c10::DataPtr(std::move(storage.mutable_data_ptr()));
    storage.set_data_ptr_noswap({memory->get(), memory, freeUnlessCudaIsLost, memory->device()});
}

at::Tensor upload(const at::Tensor& onHost, c10::Device device) {
    if (device.is_cpu() || !fastPaths().pinnedCopies || onHost.numel() == 0) {
        return onHost.to(device);
    }
    // LibTorch's pinned allocator keeps the buffer until the copy is over.
    const at::Tensor pinned = onHost.contiguous().pin_memory();
    const auto copy = [&] {
        at::Tensor onDevice = pinned.to(device, pinned.scalar_type(), true);
        makeSafeToFree(pinned);
        return onDevice;
    };
    if (static_cast<std::int64_t>(pinned.nbytes()) < 128 * kibibyte) { // Not worth an event.
        return copy();
    }
    const c10::Stream working = currentStream(device);
    const c10::Stream side = sideStream(device);
    const c10::StreamGuard aside(side);
    at::Tensor onDevice = copy();
    c10::Event arrival(device.type());
    arrival.record(side);
    arrival.block(working);
    onDevice.record_stream(working);
    makeSafeToFree(onDevice);
    return onDevice;
}

at::Tensor stagingFor(at::IntArrayRef shape, c10::Device device) {
    return at::empty(shape, at::TensorOptions().pinned_memory(!device.is_cpu() && fastPaths().pinnedCopies));
}

Download::Download(const at::Tensor& source) {
    const bool later = !source.is_cpu() && fastPaths().pinnedCopies;
    onHost_ = source.detach().to(c10::Device(c10::kCPU), source.scalar_type(), later);
    if (later) {
        makeSafeToFree(onHost_);
        arrival_.emplace(source.device().type()).record(currentStream(source.device()));
    }
}

const at::Tensor& Download::values() const {
    if (!hasArrived()) {
        arrival_->synchronize();
    }
    return onHost_;
}

} // namespace headroom
