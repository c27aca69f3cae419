#pragma once

#include "base/json.h"
#include "engine/distributed/group/watchdog.h"

namespace headroom {

struct Message {
    Json head = Json::object();
    std::vector<std::string> parts; ///< Large runs of bytes.
};

/// Messages between two ranks keep their order within one channel.
enum class Channel { Commands, Sums, Forward, Backward };

/// One rank's view of the ranks of a run. Rank 0 coordinates: it broadcasts a command, and each rank replies. Every
/// wait ends with ErrorKind::DeviceFailure once a rank has died or stalled.
class ProcessGroup {
public:
    virtual ~ProcessGroup() = default;

    [[nodiscard]] virtual const RankPlace& place() const = 0;
    [[nodiscard]] virtual Watchdog& watch() = 0;

    /// It waits only when many are on their way.
    virtual void send(int to, Channel channel, Message message) = 0;
    virtual Message receive(int from, Channel channel) = 0;
    /// Until all that were sent have been received.
    virtual void flush() = 0;
    /// All ranks call it together, before any tensor is summed. NCCL needs a GPU for each.
    virtual void useDevice(const std::string& device, bool gpusDiffer) = 0;
    /// All ranks call it together, after the last sum: NCCL hangs unless every rank closes it. After a device has
    /// failed they abort it instead, which waits for no one.
    virtual void leaveDevice(const std::optional<Failure>& failure) = 0;
};

Message commandTo(std::string_view name, const Json& details = Json::object());
bool isCommand(const Message& command, std::string_view name);
Message failureReply(const Failure& failure);

void broadcastCommand(ProcessGroup& processGroup, const Message& command);
/// By rank, with `own` first.
std::vector<Message> gatherReplies(ProcessGroup& processGroup, Message own);
/// Throws the failure that a reply holds, with its rank.
void requireSuccess(const std::vector<Message>& replies);

/// Replies to commands until `answer` has no reply for one, and returns that one.
Message serveCommands(ProcessGroup& processGroup, const std::function<std::optional<Message>(const Message&)>& answer);

} // namespace headroom
