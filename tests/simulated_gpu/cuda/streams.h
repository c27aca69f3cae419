#pragma once

// Work is done as it is launched, in one order for all streams. But the host is told that the GPU lags: an event has
// not happened when it is first asked about, and a copy to pinned memory arrives only once the host has seen it end.

#include <driver_types.h>

#include <cstdint>
#include <future>

namespace simulated_gpu {

cudaError_t copyMemory(void* to, const void* from, std::size_t bytes, cudaStream_t stream = nullptr);

/// A collective, which ends only when the other ranks have joined it.
using Pending = std::shared_future<void>;
/// The stream's later events come after it.
void holdStream(cudaStream_t stream, Pending pending);

class Event {
public:
    void record(cudaStream_t stream);
    [[nodiscard]] bool hasHappened();
    /// For the host.
    void wait() const;
    /// For a stream's later work, which is done at once and so must wait here.
    void waitForCollective() const;

private:
    std::int64_t position_ = 0;
    int asked_ = 0;
    Pending pending_;
};

void waitForStream(cudaStream_t stream);
void waitForAllStreams();

} // namespace simulated_gpu
