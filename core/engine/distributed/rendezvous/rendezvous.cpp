#include "engine/distributed/rendezvous/rendezvous.h"

#include "base/format.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "memory/planner/parallel_wording.h"
#include "runs/event_json.h"
#include "worker/planning.h"
#include "engine/distributed/rendezvous/rank_setup.h"

namespace headroom {
namespace {

void requireSameJob(Json own, Json other, std::size_t rank) {
    if (own["version"] != other["version"]) {
        refuse("Rank {} runs Headroom {}, and rank 0 {}. Install the same on every machine.", rank,
               other["version"].get<std::string>(), own["version"].get<std::string>());
    }
    for (const Key& key : experimentKeys()) {
        const auto valueIn = [&](const Json& told) { return told["request"].value(key.name, key.defaultValue()); };
        if (valueIn(own) != valueIn(other)) {
            refuse("Rank {} has {} = {}, and rank 0 has {}. Start every rank with the same experiment.", rank, key.name,
                   dumpJson(valueIn(other)), dumpJson(valueIn(own)));
        }
    }
    if (own["data"] != other["data"]) {
        refuse(
            "Rank {} has other data than rank 0: clips, labels, lengths or splits differ. Give every machine the same "
            "copy.",
            rank);
    }
    if (own["model"] != other["model"]) {
        refuse("Rank {} has a model of other shapes than rank 0. Give every machine the same copy.", rank);
    }
    if (deviceFromJson(own["device"]).isCpu() != deviceFromJson(other["device"]).isCpu()) {
        refuse("Rank {} has {}, and rank 0 has {}. Check that every machine sees its cards, or set device.use.", rank,
               deviceFromJson(other["device"]).device, deviceFromJson(own["device"]).device);
    }
}

} // namespace

Muster::Muster(const std::optional<RankPlace>& place, const DeviceSettings& settings, const RunControl& control,
               Monitor monitor)
    : control_(control), monitor_(std::move(monitor)) {
    if (place) {
        Engine& engine = loadEngine(monitor_);
        monitor_.report({"Waiting for the other ranks"});
        team_ = engine.join(*place, {settings.timeoutSeconds}, control);
    }
}

void Muster::call(const Experiment& experiment, const fs::path& resumed, std::int64_t step) {
    if (!team_ && experiment.device.use.size() > 1) {
        RankProcesses& processes = processes_.emplace(experiment);
        Engine& engine = loadEngine(monitor_);
        monitor_.report({"Starting the other ranks"});
        team_ = engine.join(processes.place(),
                            {experiment.device.timeoutSeconds, [&processes] { return processes.findEnded(); },
                             [&processes] { processes.killAll(); }},
                            control_);
    }
    if (team_) {
        tellFollowers(*team_, orderTo("describe", {{"resumed", resumed.empty() ? "" : resolvePath(resumed).string()},
                                                   {"step", step},
                                                   {"clips", experiment.data.keptClips}}));
    }
}

RunPlan Muster::plan(Job& job) {
    if (!team_) {
        onOneDevice(job.experiment, {}, 0, 1);
        return planRun(workloadOf(job), job.notices, monitor_);
    }
    std::vector<Message> replies = gatherReplies(*team_, introduce(job, *team_));
    requireSuccess(replies);
    Message order = orderTo("connect");
    std::vector<std::string> cards;
    std::vector<std::int64_t> cores;
    for (const Message& reply : replies) {
        requireSameJob(replies.front().head, reply.head, cards.size());
        order.head["devices"].push_back(deviceFromJson(reply.head["device"]).device);
        cards.push_back(reply.head["card"]);
        cores.push_back(reply.head["cores"]);
    }
    order.head["cards_differ"] = std::set(cards.begin(), cards.end()).size() == cards.size();
    tellFollowers(*team_, order);
    replies = gatherReplies(*team_, connectDevice(job, *team_, order.head));
    requireSuccess(replies);
    std::vector<DeviceChoice> devices;
    std::ranges::transform(replies, std::back_inserter(devices),
                           [](const Message& reply) { return deviceFromJson(reply.head["device"]); });
    shareMachines(devices, cards, cores, job.experiment);
    const Division division = planDivision(workloadOf(job), devices, job.notices);
    const auto orderOf = [&](int rank) {
        return orderTo(
            "plan", {{"role", roleToJson(division.ranks[rank].role)}, {"device", toJson(division.ranks[rank].device)}});
    };
    for (int rank = 1; rank < std::ssize(devices); ++rank) {
        team_->send(rank, Channel::Orders, orderOf(rank));
    }
    RunPlan plan = takeRole(job, orderOf(0).head);
    plan.division = division;
    requireSuccess(gatherReplies(*team_, {}));
    tellFollowers(*team_, orderTo("begin"));
    return plan;
}

void Muster::dismiss(const std::optional<Failure>& failure) {
    if (team_ && !team_->watch().hasFault()) {
        team_->watch().expectPartings();
        try {
            tellFollowers(*team_, orderTo("end", failure ? failureReply(*failure).head : Json::object()));
            // Closing a link drops what is on its way, so each rank says that it has heard.
            for (int rank = 1; rank < team_->place().ranks; ++rank) {
                while (!team_->receive(rank, Channel::Orders).head.contains("ended")) {
                }
            }
            team_->leaveDevice(failure);
            gatherReplies(*team_, {});    // Or a rank could be ended while it closes NCCL.
        } catch (const std::exception&) { // The outcome is on record, whoever has left early.
        }
    }
    team_.reset();
    processes_.reset();
}

} // namespace headroom
