#include "engine/distributed/rendezvous/rendezvous.h"

#include "base/format.h"
#include "engine/distributed/rendezvous/rank_setup.h"
#include "experiment/keys.h"
#include "memory/planner/admission.h"
#include "runs/event_json.h"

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
    if (fromJson<DeviceChoice>(own["device"]).isCpu() != fromJson<DeviceChoice>(other["device"]).isCpu()) {
        refuse("Rank {} has {}, and rank 0 has {}. Check that every machine sees its GPUs, or set device.use.", rank,
               fromJson<DeviceChoice>(other["device"]).device, fromJson<DeviceChoice>(own["device"]).device);
    }
}

} // namespace

Rendezvous::Rendezvous(const std::optional<RankPlace>& place, const DeviceSettings& settings, const RunControl& control,
                       Monitor monitor)
    : place_(place), control_(control), monitor_(std::move(monitor)) {
    if (place) {
        monitor_.report({"Waiting for the other ranks"});
        processGroup_ = engine::join(*place, {settings.timeoutSeconds}, control);
    }
}

Experiment Rendezvous::onOwnDevice(const Experiment& experiment) const {
    const std::vector<std::string>& use = experiment.device.use;
    return onOneDevice(experiment, use.front(), 0, place_ ? place_->ranks : static_cast<int>(use.size()));
}

void Rendezvous::call(const Experiment& experiment, const Job& job, const fs::path& resumed,
                      std::optional<std::int64_t> step) {
    if (!processGroup_ && experiment.device.use.size() > 1) {
        RankProcesses& processes = processes_.emplace(experiment);
        monitor_.report({"Starting the other ranks"});
        processGroup_ = engine::join(processes.place(),
                                     {experiment.device.timeoutSeconds, [&processes] { return processes.findEnded(); },
                                      [&processes] { processes.killAll(); }},
                                     control_);
    }
    if (processGroup_) {
        broadcastCommand(*processGroup_,
                         commandTo("describe", {{"resumed", resumed.empty() ? "" : resolvePath(resumed).string()},
                                                {"step", step ? Json(*step) : Json()},
                                                {"choices", toJson(job.choices)},
                                                {"fits", fitsToJson(job.fits)},
                                                {"clips", experiment.data.keptClips}}));
    }
}

RunPlan Rendezvous::plan(Job& job) {
    if (!processGroup_) {
        onOneDevice(job.experiment, {}, 0, 1);
        return planOnDevice(workloadOf(job), engine::chooseDevice(job.experiment, job.model.spec), job.notices);
    }
    std::vector<Message> replies = gatherReplies(*processGroup_, introduce(job, *processGroup_));
    requireSuccess(replies);
    Message command = commandTo("connect");
    std::vector<std::string> gpus;
    std::vector<std::int64_t> cores;
    for (const Message& reply : replies) {
        requireSameJob(replies.front().head, reply.head, gpus.size());
        command.head["devices"].push_back(fromJson<DeviceChoice>(reply.head["device"]).device);
        gpus.push_back(reply.head["card"]);
        cores.push_back(reply.head["cores"]);
    }
    command.head["cards_differ"] = std::set(gpus.begin(), gpus.end()).size() == gpus.size();
    broadcastCommand(*processGroup_, command);
    replies = gatherReplies(*processGroup_, connectDevice(job, *processGroup_, command.head));
    requireSuccess(replies);
    std::vector<DeviceChoice> devices;
    std::ranges::transform(replies, std::back_inserter(devices),
                           [](const Message& reply) { return fromJson<DeviceChoice>(reply.head["device"]); });
    shareMachines(devices, gpus, cores, job.experiment);
    const ParallelPlan parallelPlan = planRanks(workloadOf(job), devices, job.notices);
    const auto commandFor = [&](int rank) {
        return commandTo("plan", {{"role", roleToJson(parallelPlan.ranks[rank].role)},
                                  {"device", toJson(parallelPlan.ranks[rank].device)}});
    };
    for (int rank = 1; rank < std::ssize(devices); ++rank) {
        processGroup_->send(rank, Channel::Commands, commandFor(rank));
    }
    RunPlan plan = takeRole(job, commandFor(0).head);
    plan.parallelPlan = parallelPlan;
    requireSuccess(gatherReplies(*processGroup_, {}));
    broadcastCommand(*processGroup_, commandTo("begin"));
    return plan;
}

void Rendezvous::dismiss(const std::optional<Failure>& failure) {
    if (processGroup_ && !processGroup_->watch().hasFault()) {
        processGroup_->watch().expectPartings();
        try {
            broadcastCommand(*processGroup_, commandTo("end", failure ? failureReply(*failure).head : Json::object()));
            // Closing a link drops messages in transit, so each rank acknowledges first.
            for (int rank = 1; rank < processGroup_->place().ranks; ++rank) {
                while (!processGroup_->receive(rank, Channel::Commands).head.contains("ended")) {
                }
            }
            processGroup_->leaveDevice(failure);
            gatherReplies(*processGroup_, {}); // Or a rank could be ended while it closes NCCL.
        } catch (const std::exception&) {      // The outcome is on record, whoever has left early.
        }
    }
    processGroup_.reset();
    processes_.reset();
}

} // namespace headroom
