#include "engine/distributed/rendezvous/rank_setup.h"

#include "base/digest.h"
#include "base/format.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "runs/event_json.h"
#include "worker/planning.h"
#include "worker/training.h"

namespace headroom {
namespace {

Role roleFromJson(const Json& json) {
    Role role{json[0], json[1], json[2], {}, json[4]};
    for (const Json& allotment : json[3]) {
        role.allotments.push_back({allotment[0], allotment[1]});
    }
    return role;
}

} // namespace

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

Message connectDevice(const Job& job, Team& team, const Json& order) {
    team.useDevice(order["devices"][team.place().rank], order["cards_differ"]);
    return introduce(job, team);
}

Json roleToJson(const Role& role) {
    Json allotments = Json::array();
    for (const Allotment& allotment : role.allotments) {
        allotments.push_back({allotment.speed, allotment.mostSamples});
    }
    return {role.rank, role.ranks, role.stageEnds, allotments, role.sharded};
}

RunPlan takeRole(Job& job, const Json& order) {
    job.model.role = roleFromJson(order["role"]);
    return planRank(workloadOf(job), deviceFromJson(order["device"]));
}

} // namespace headroom
