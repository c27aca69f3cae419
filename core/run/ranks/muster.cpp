#include "run/ranks/muster.h"

#include "base/digest.h"
#include "base/format.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "forecast/division_wording.h"
#include "run/engine.h"
#include "run/event_json.h"
#include "run/planning.h"
#include "run/stored_model.h"
#include "run/training.h"

namespace headroom {
namespace {

Json roleToJson(const Role& role) {
    Json allotments = Json::array();
    for (const Allotment& allotment : role.allotments) {
        allotments.push_back({allotment.speed, allotment.mostSamples});
    }
    return {role.rank, role.ranks, role.stageEnds, allotments, role.sharded};
}

Role roleFromJson(const Json& json) {
    Role role{json[0], json[1], json[2], {}, json[4]};
    for (const Json& allotment : json[3]) {
        role.allotments.push_back({allotment[0], allotment[1]});
    }
    return role;
}

/// Opens this rank's device, and says what it has.
Message introduce(const Job& job, Team& team) {
    const RankPlace& place = team.place();
    const Experiment& whole = job.experiment;
    const std::string name =
        deviceOfRank(whole.device, place, whole.device.use.front() == "auto" ? installedCards().size() : 0);
    DeviceChoice device = loadEngine().chooseDevice(onOneDevice(whole, name, place.rank, place.ranks), job.model.spec);
    device.host = hostName();
    team.watch().setDevice(device.device);
    Digest shapes;
    for (const TensorSpec& tensor : job.model.tensors.all()) {
        shapes = shapes.with(fmt::format("{}{}", tensor.name, fmt::join(tensor.shape, ",")));
    }
    // A launcher may have bound each rank to cores of its own.
    const std::int64_t cores = place.isSelfLaunched() ? device.threads : std::thread::hardware_concurrency();
    Json request = requestOf(whole);
    request["device.parallel"] = nameOf(whole.device.parallel);
    return {{{"version", HEADROOM_VERSION " with LibTorch " + loadEngine().torchVersion()},
             {"request", request},
             {"data", job.dataFingerprint()},
             {"model", shapes.text()},
             {"device", toJson(device)},
             {"card", hostName() + " " + (device.isCpu() ? "" : busIdOf(cardIndexOf(device.device)))},
             {"cores", cores}}};
}

/// NCCL takes memory as it connects, so the device is measured again.
Message connect(const Job& job, Team& team, const Json& order) {
    team.useDevice(order["devices"][team.place().rank], order["cards_differ"]);
    return introduce(job, team);
}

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

RunPlan takeRole(Job& job, const Json& order) {
    job.model.role = roleFromJson(order["role"]);
    return planRank(workloadOf(job), deviceFromJson(order["device"]));
}

class Follower {
public:
    Follower(Team& team, Experiment experiment, const RunControl& control)
        : team_(team), experiment_(std::move(experiment)), control_(control), monitor_{{}, [this] {
                                                                                           team_.watch().pulse();
                                                                                           return control_.stop.load();
                                                                                       }} {}

    /// Gives the last order.
    Message follow() {
        Message order = obeyOrders(team_, [this](const Message& told) -> std::optional<Message> {
            if (isOrderTo(told, "describe")) {
                return describe(told.head["resumed"].get<std::string>(), told.head["step"]);
            }
            if (isOrderTo(told, "connect")) {
                return connect(job_, team_, told.head);
            }
            return isOrderTo(told, "plan") ? std::optional(plan(told.head)) : std::nullopt;
        });
        if (!isOrderTo(order, "begin")) {
            return order;
        }

        return loadEngine().serve(job_, plan_, team_, checkpoint_, control_);
    }

private:
    Message describe(const fs::path& resumed, std::int64_t step) {
        if (!resumed.empty()) {
            if (!RunFolder(resumed).exists()) {
                refuse("{}: is not on this machine. To resume, every rank needs the run's folder at that path.",
                       resumed);
            }
            const RunFolder run = RunFolder::open(resumed);
            experiment_ = resumedSettings(run, experiment_);
            checkpoint_ = step > 0 ? run.checkpointOf(step) : fs::path();
            trained_ = step > 0 ? std::optional(run.modelFiles(checkpoint_)) : std::nullopt;
        }
        job_ = trained_ ? describeJob(experiment_, *trained_, monitor_) : describeJob(experiment_, monitor_);
        return introduce(job_, team_);
    }

    Message plan(const Json& order) {
        plan_ = takeRole(job_, order);
        attachWeights(job_,
                      trained_ ? *trained_ : locateSource(experiment_.model.source, ModelPart::Everything, monitor_),
                      trained_.has_value());
        return {};
    }

    Team& team_;
    Experiment experiment_;
    const RunControl& control_;
    Monitor monitor_;
    fs::path checkpoint_;
    std::optional<ModelFiles> trained_;
    Job job_;
    RunPlan plan_;
};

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
                                                   {"step", step}}));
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
    replies = gatherReplies(*team_, connect(job, *team_, order.head));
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
            team_->flush();
        } catch (const std::exception&) { // The outcome is on record, whoever has left early.
        }
    }
    team_.reset();
    processes_.reset();
}

std::optional<Failure> followRankZero(const RankPlace& place, const Experiment& experiment, const RunControl& control) {
    const auto team = loadEngine().join(place, {experiment.device.timeoutSeconds}, control);
    Message last;
    try {
        last = Follower(*team, experiment, control).follow();
    } catch (...) {
        team->watch().fail("has failed. " + currentFailure().message);
    }
    team->watch().expectPartings();
    try {
        team->send(0, Channel::Orders, {{{"ended", true}}});
        team->receive(0, Channel::Orders); // Rank 0 hangs up once it has heard from all.
    } catch (const std::exception&) {
    }
    return last.head.contains("failure") ? std::optional(failureFromJson(last.head["failure"])) : std::nullopt;
}

} // namespace headroom
