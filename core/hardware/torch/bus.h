#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Event.h>

#include <functional>

namespace headroom {

/// Copies between a device and memory of the host that is not pinned, such as a file's. With FastPaths::pinnedCopies
/// they go through two rings of pinned memory, and the host waits only when a ring is full or it needs the values.
/// Otherwise each is done at once. All device memory is taken and freed in the order of the working stream, so a copy
/// holds no more of it than the forecast says.
class Bus {
public:
    Bus(c10::Device device, std::int64_t pieceBytes, std::int64_t piecesEachWay);

    /// Device memory with a copy to or from it on a side stream. The working stream waits for the copy before it gets
    /// the tensor, or frees it.
    class AsyncCopy {
    public:
        explicit AsyncCopy(at::Tensor onDevice) : onDevice_(std::move(onDevice)) {}
        ~AsyncCopy();
        AsyncCopy(const AsyncCopy&) = delete;
        AsyncCopy& operator=(const AsyncCopy&) = delete;

        const at::Tensor& arrived();

    private:
        friend Bus;
        at::Tensor onDevice_;
        std::optional<c10::Event> done_;
    };

    /// Contiguous values of any floating type, and their first place in a flat tensor.
    using Part = std::pair<at::Tensor, std::int64_t>;

    // These run beside the work that is queued after them.
    /// A flat fp32 tensor of `count` values, from parts in rising order.
    std::unique_ptr<AsyncCopy> prefetch(std::int64_t count, const std::vector<Part>& parts);
    std::unique_ptr<AsyncCopy> sendHome(const at::Tensor& onDevice, const at::Tensor& onHost);

    // These run in the order of the work. The tensors are contiguous, in fp32.
    /// It first waits for whatever is on its way to `onHost`.
    at::Tensor up(const at::Tensor& onHost);
    void down(const at::Tensor& onDevice, const at::Tensor& onHost);

    /// Returns once the host has all that was sent to it, or all that was sent to the memory of `needed`.
    void synchronize(const at::Tensor& needed = {});
    /// After a failure: what is on its way to the host will not be stored.
    void abandon() noexcept;
    [[nodiscard]] std::int64_t pinnedBytes() const;

private:
    struct Piece {
        at::Tensor pinned;
        std::optional<c10::Event> used;
        at::Tensor destination; ///< Of values that have yet to be taken out.

        /// Waits for its last copy, and stores what that brought.
        void clear();
    };

    /// Empty where copies are done at once.
    struct Ring {
        std::vector<Piece> pieces;
        std::size_t oldest = 0;
        std::optional<c10::Stream> side;

        Piece& take();
    };

    void copyUp(const at::Tensor& flat, const std::vector<Part>& parts);
    void copyDown(const at::Tensor& flat, const at::Tensor& onHost);
    /// Runs `copy` on the ring's side stream, after all the work that is queued so far.
    std::unique_ptr<AsyncCopy> aside(const Ring& ring, at::Tensor onDevice,
                                     const std::function<void(const at::Tensor&)>& copy) const;

    c10::Device device_;
    std::int64_t pieceValues_;
    Ring up_;
    Ring down_;
};

} // namespace headroom
