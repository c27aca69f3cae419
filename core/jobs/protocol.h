#pragma once

#include "base/byte_stream.h"
#include "jobs/requests.h"
#include "predict/predictions.h"

#include <mutex>

namespace headroom {

struct JobStart {
    JobRequest request;
    bool waitsForDisk = false; ///< As RunControl has it.
};

struct JobControl {
    bool stop = false;
    bool pause = false;
    bool kill = false; ///< The starting program does that itself.
    bool operator==(const JobControl&) const = default;
};

/// The start comes first.
using ToWorker = std::variant<JobStart, JobControl>;
/// Events and predictions, and last a result or a failure.
using FromWorker = std::variant<Event, JobResult, Failure, PredictionPart>;

/// One end of the socket between a worker and the program that started it. Both are of one build, so values cross as
/// their bytes. Any thread may send, and one may receive.
class WorkerSocket {
public:
    /// It closes the descriptor.
    explicit WorkerSocket(int descriptor) : descriptor_(descriptor) {}
    ~WorkerSocket();
    WorkerSocket(const WorkerSocket&) = delete;
    WorkerSocket& operator=(const WorkerSocket&) = delete;

    /// Does nothing once the other end has gone.
    template <typename Message>
    void send(const Message& message);
    /// Waits for one. Nothing once the other end has gone.
    template <typename Message>
    std::optional<Message> receive();
    /// Whether receive() would return within that time.
    [[nodiscard]] bool isReady(std::chrono::milliseconds within) const { return stream().isReady(within); }
    /// Ends any wait at both ends.
    void hangUp() const;

private:
    [[nodiscard]] ByteStream stream() const { return {descriptor_, descriptor_}; }

    int descriptor_;
    std::mutex sending_;
};

} // namespace headroom
