#include "hardware/torch/bus.h"

#include "hardware/torch/host_store.h"
#include "hardware/torch/transfer.h"

#include <ATen/ops/empty.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

namespace headroom {
namespace {

/// Copies the parts' values that lie in `target`, which starts at the place `first`.
void gather(const at::Tensor& target, std::int64_t first, const std::vector<Bus::Part>& parts) {
    for (const auto& [values, place] : parts) {
        const std::int64_t from = std::max(first, place);
        if (const std::int64_t count = std::min(first + target.numel(), place + values.numel()) - from; count > 0) {
            const at::Tensor source = values.detach().view(-1).narrow(0, from - place, count);
            target.narrow(0, from - first, count).copy_(source);
            dropPages(source);
        }
    }
}

bool overlap(const at::Tensor& one, const at::Tensor& other) {
    const auto startsWithin = [](const at::Tensor& inner, const at::Tensor& outer) {
        return reinterpret_cast<std::uintptr_t>(inner.const_data_ptr()) -
                   reinterpret_cast<std::uintptr_t>(outer.const_data_ptr()) <
               outer.nbytes();
    };
    return startsWithin(one, other) || startsWithin(other, one);
}

} // namespace

Bus::AsyncCopy::~AsyncCopy() {
    try {
        arrived();
    } catch (const c10::Error&) { // The error is sticky, so the next call reports it.
    }
}

const at::Tensor& Bus::AsyncCopy::arrived() {
    if (done_) {
        done_->block(currentStream(onDevice_.device()));
        done_.reset();
    }
    return onDevice_;
}

void Bus::Piece::clear() {
    if (used && !used->query()) {
        used->synchronize();
    }
    if (destination.defined()) {
        dropPages(destination.copy_(pinned.narrow(0, 0, destination.numel())));
        destination.reset();
    }
}

Bus::Piece& Bus::Ring::take() {
    Piece& piece = pieces[oldest];
    piece.clear();
    oldest = (oldest + 1) % pieces.size();
    return piece;
}

Bus::Bus(c10::Device device, std::int64_t pieceBytes, std::int64_t piecesEachWay)
    : device_(device), pieceValues_(pieceBytes / 4) {
    if (device.is_cpu() || !fastPaths().pinnedCopies) {
        return;
    }
    for (Ring* own : {&up_, &down_}) {
        own->side = c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device);
        own->pieces.resize(static_cast<std::size_t>(piecesEachWay));
        for (Piece& piece : own->pieces) {
            makeSafeToFree(piece.pinned = stagingFor({pieceValues_}, device));
            piece.used.emplace(device.type());
        }
    }
}

void Bus::copyUp(const at::Tensor& flat, const std::vector<Part>& parts) {
    if (up_.pieces.empty()) {
        gather(flat, 0, parts);
        return;
    }
    for (std::int64_t first = 0; first < flat.numel(); first += pieceValues_) {
        Piece& piece = up_.take();
        const at::Tensor staged = piece.pinned.narrow(0, 0, std::min(pieceValues_, flat.numel() - first));
        gather(staged, first, parts);
        flat.narrow(0, first, staged.numel()).copy_(staged, true);
        piece.used.value().record(currentStream(device_));
    }
}

void Bus::copyDown(const at::Tensor& flat, const at::Tensor& onHost) {
    if (down_.pieces.empty()) {
        dropPages(onHost.copy_(flat));
        return;
    }
    for (std::int64_t first = 0; first < flat.numel(); first += pieceValues_) {
        Piece& piece = down_.take();
        const std::int64_t count = std::min(pieceValues_, flat.numel() - first);
        piece.pinned.narrow(0, 0, count).copy_(flat.narrow(0, first, count), true);
        piece.used.value().record(currentStream(device_));
        piece.destination = onHost.narrow(0, first, count);
    }
}

std::unique_ptr<Bus::AsyncCopy> Bus::aside(const Ring& ring, at::Tensor onDevice,
                                           const std::function<void(const at::Tensor&)>& copy) const {
    auto pending = std::make_unique<AsyncCopy>(std::move(onDevice));
    if (!ring.side) {
        copy(pending->onDevice_);
        return pending;
    }
    c10::Event& event = pending->done_.emplace(device_.type());
    event.record(currentStream(device_));
    event.block(*ring.side);
    const c10::StreamGuard onSide(*ring.side);
    try {
        copy(pending->onDevice_);
    } catch (...) { // The pieces that are queued still use the memory.
        event.record(*ring.side);
        throw;
    }
    event.record(*ring.side);
    return pending;
}

std::unique_ptr<Bus::AsyncCopy> Bus::prefetch(std::int64_t count, const std::vector<Part>& parts) {
    return aside(up_, at::empty({count}, device_), [&](const at::Tensor& flat) { copyUp(flat, parts); });
}

std::unique_ptr<Bus::AsyncCopy> Bus::sendHome(const at::Tensor& onDevice, const at::Tensor& onHost) {
    return aside(down_, onDevice, [&](const at::Tensor& flat) { copyDown(flat, onHost); });
}

at::Tensor Bus::up(const at::Tensor& onHost) {
    at::Tensor onDevice = at::empty(onHost.sizes(), device_);
    synchronize(onHost);
    copyUp(onDevice.view(-1), {{onHost, 0}});
    return onDevice;
}

void Bus::down(const at::Tensor& onDevice, const at::Tensor& onHost) {
    copyDown(onDevice.detach().reshape(-1), onHost.view(-1));
}

void Bus::synchronize(const at::Tensor& needed) {
    const auto pieceAt = [this](std::size_t age) -> Piece& {
        return down_.pieces[(down_.oldest + age) % down_.pieces.size()];
    };
    const auto isAwaited = [&](const Piece& piece) {
        return piece.destination.defined() && (!needed.defined() || overlap(piece.destination, needed));
    };
    std::size_t end = down_.pieces.size();
    while (end > 0 && !isAwaited(pieceAt(end - 1))) {
        --end;
    }
    for (std::size_t age = 0; age < end; ++age) { // In order, since a later one may replace an earlier one's values.
        pieceAt(age).clear();
    }
}

void Bus::abandon() noexcept {
    for (Piece& piece : down_.pieces) {
        piece.destination.reset();
    }
}

std::int64_t Bus::pinnedBytes() const {
    return 4 * pieceValues_ * (std::ssize(up_.pieces) + std::ssize(down_.pieces));
}

} // namespace headroom
