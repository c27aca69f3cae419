#include "device/transfer.h"

#include "base/units.h"
#include "device/device.h"

#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <map>

namespace headroom {
namespace {

c10::Stream currentStream(c10::Device device) {
    return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

/// Always the same one, since the allocator keeps memory for each stream apart.
c10::Stream sideStream(c10::Device device) {
    static thread_local std::map<c10::DeviceIndex, c10::Stream> streams;
    if (!streams.contains(device.index())) {
        streams.emplace(device.index(), c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device));
    }
    return streams.at(device.index());
}

} // namespace

at::Tensor upload(const at::Tensor& onHost, c10::Device device) {
    if (device.is_cpu() || !quickForms().pinnedCopies || onHost.numel() == 0) {
        return onHost.to(device);
    }
    // LibTorch's pinned allocator keeps the buffer until the copy is over.
    const at::Tensor pinned = onHost.contiguous().pin_memory();
    const auto copy = [&] { return pinned.to(device, pinned.scalar_type(), true); };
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
    return onDevice;
}

Download::Download(const at::Tensor& source) {
    const bool later = !source.is_cpu() && quickForms().pinnedCopies;
    onHost_ = source.detach().to(c10::Device(c10::kCPU), source.scalar_type(), later);
    if (later) {
        arrival_.emplace(source.device().type()).record(currentStream(source.device()));
    }
}

const at::Tensor& Download::values() const {
    if (arrival_) {
        arrival_->synchronize();
    }
    return onHost_;
}

} // namespace headroom
