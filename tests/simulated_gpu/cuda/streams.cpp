#include "cuda/streams.h"

#include "cuda/context.h"
#include "cuda/memory.h"
#include "cuda/operator_scope.h"

#include <cstring>
#include <deque>
#include <map>
#include <string>

namespace simulated_gpu {
namespace {

struct Download {
    std::int64_t position;
    char* to;
    std::string bytes;
};

/// Events and downloads have positions in one queue, and the host has seen it up to `reached`.
struct Queue {
    std::mutex mutex;
    std::int64_t end = 0;
    std::int64_t reached = 0;
    std::deque<Download> downloads;
    std::map<cudaStream_t, Pending> pending;

    void reach(std::int64_t position) {
        reached = std::max(reached, position);
        for (; !downloads.empty() && downloads.front().position <= reached; downloads.pop_front()) {
            downloads.front().bytes.copy(downloads.front().to, downloads.front().bytes.size());
        }
    }
};

Queue& queue() {
    static auto* const only = new Queue;
    return *only;
}

void downloadLater(char* to, const char* from, std::size_t bytes) {
    const std::scoped_lock lock(queue().mutex);
    queue().downloads.push_back({++queue().end, to, std::string(from, bytes)});
    std::memset(to, 0xFF, bytes); // NaN, in every floating type.
}

/// The GPU has finished a download before it reads the same memory again.
void finishDownloadsInto(const char* start, std::size_t bytes) {
    const std::scoped_lock lock(queue().mutex);
    std::int64_t last = 0;
    for (const Download& download : queue().downloads) {
        last = download.to < start + bytes && start < download.to + download.bytes.size() ? download.position : last;
    }
    queue().reach(last);
}

} // namespace

cudaError_t copyMemory(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
    const auto placeOf = [](const void* address) {
        return std::string(deviceMappingAt(address) ? "device" : isPinned(address) ? "pinned" : "pageable");
    };
    const std::string source = placeOf(from);
    const std::string target = placeOf(to);
    if (const cudaError_t error = enter(Call::Copy, std::to_string(bytes) + " bytes, " + source + " to " + target +
                                                        (stream == nullptr ? "" : ", aside"));
        error != cudaSuccess) {
        return error;
    }
    if (!hasValues()) {
        std::memset(to, 0, target == "device" ? 0 : bytes);
    } else if (source == "device" && target == "pinned") {
        downloadLater(static_cast<char*>(to), static_cast<const char*>(from), bytes);
    } else {
        finishDownloadsInto(static_cast<const char*>(from), bytes);
        std::memmove(to, from, bytes);
    }
    return cudaSuccess;
}

void holdStream(cudaStream_t stream, Pending pending) {
    const std::scoped_lock lock(queue().mutex);
    queue().pending[stream] = std::move(pending);
}

void Event::record(cudaStream_t stream) {
    const std::scoped_lock lock(queue().mutex);
    position_ = ++queue().end;
    asked_ = 0;
    pending_ = queue().pending[stream];
}

bool Event::hasHappened() {
    const std::scoped_lock lock(queue().mutex);
    if (pending_.valid() && pending_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
        return false;
    }
    if (++asked_ > 1) {
        queue().reach(position_);
    }
    return position_ <= queue().reached;
}

void Event::wait() const {
    waitForCollective();
    const std::scoped_lock lock(queue().mutex);
    queue().reach(position_);
}

void Event::waitForCollective() const {
    if (pending_.valid()) {
        pending_.wait();
    }
}

void waitForStream(cudaStream_t stream) {
    Event end;
    end.record(stream);
    end.wait();
}

void waitForAllStreams() {
    std::unique_lock lock(queue().mutex);
    const auto streams = queue().pending;
    lock.unlock();
    for (const auto& entry : streams) {
        waitForStream(entry.first);
    }
    waitForStream(nullptr);
}

} // namespace simulated_gpu
