#include "engine/distributed/group/process_group.h"

#include "base/format.h"
#include "runs/event_json.h"

namespace headroom {

Message commandTo(std::string_view name, const Json& details) {
    Message command{details};
    command.head["do"] = name;
    return command;
}

bool isCommand(const Message& command, std::string_view name) {
    return command.head.at("do") == name;
}

Message failureReply(const Failure& failure) {
    return {{{"failure", toJson(failure)}}};
}

void broadcastCommand(ProcessGroup& processGroup, const Message& command) {
    for (int rank = 1; rank < processGroup.place().ranks; ++rank) {
        processGroup.send(rank, Channel::Commands, command);
    }
}

std::vector<Message> gatherReplies(ProcessGroup& processGroup, Message own) {
    std::vector<Message> replies;
    replies.push_back(std::move(own));
    for (int rank = 1; rank < processGroup.place().ranks; ++rank) {
        replies.push_back(processGroup.receive(rank, Channel::Commands));
    }
    processGroup.flush();
    return replies;
}

void requireSuccess(const std::vector<Message>& replies) {
    std::optional<Failure> stop;
    for (std::size_t rank = 0; rank < replies.size(); ++rank) {
        if (!replies[rank].head.contains("failure")) {
            continue;
        }
        const auto failure = fromJson<Failure>(replies[rank].head["failure"]);
        if (failure.kind != ErrorKind::Interrupted) {
            const bool named = rank == 0 || failure.message.starts_with("Rank ");
            throw Error(failure.kind, named ? failure.message : fmt::format("Rank {}: {}", rank, failure.message));
        }
        stop = failure;
    }
    if (stop) {
        throw Error(stop->kind, stop->message);
    }
}

Message serveCommands(ProcessGroup& processGroup, const std::function<std::optional<Message>(const Message&)>& answer) {
    while (true) {
        Message command = processGroup.receive(0, Channel::Commands);
        std::optional<Message> reply;
        try {
            reply = answer(command);
        } catch (...) {
            reply = failureReply(currentFailure());
        }
        if (!reply) {
            return command;
        }
        processGroup.send(0, Channel::Commands, std::move(*reply));
        processGroup.flush();
    }
}

} // namespace headroom
