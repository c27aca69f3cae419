#include "engine/distributed/group/process_group.h"

#include "base/format.h"
#include "runs/event_json.h"

namespace headroom {

Message orderTo(std::string_view deed, const Json& details) {
    Message order{details};
    order.head["do"] = deed;
    return order;
}

bool isOrderTo(const Message& order, std::string_view deed) {
    return order.head.at("do") == deed;
}

Message failureReply(const Failure& failure) {
    return {{{"failure", toJson(failure)}}};
}

void tellFollowers(Team& team, const Message& order) {
    for (int rank = 1; rank < team.place().ranks; ++rank) {
        team.send(rank, Channel::Orders, order);
    }
}

std::vector<Message> gatherReplies(Team& team, Message own) {
    std::vector<Message> replies;
    replies.push_back(std::move(own));
    for (int rank = 1; rank < team.place().ranks; ++rank) {
        replies.push_back(team.receive(rank, Channel::Orders));
    }
    team.flush();
    return replies;
}

void requireSuccess(const std::vector<Message>& replies) {
    std::optional<Failure> stop;
    for (std::size_t rank = 0; rank < replies.size(); ++rank) {
        if (!replies[rank].head.contains("failure")) {
            continue;
        }
        const Failure failure = failureFromJson(replies[rank].head["failure"]);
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

Message obeyOrders(Team& team, const std::function<std::optional<Message>(const Message&)>& answer) {
    while (true) {
        Message order = team.receive(0, Channel::Orders);
        std::optional<Message> reply;
        try {
            reply = answer(order);
        } catch (...) {
            reply = failureReply(currentFailure());
        }
        if (!reply) {
            return order;
        }
        team.send(0, Channel::Orders, std::move(*reply));
        team.flush();
    }
}

} // namespace headroom
