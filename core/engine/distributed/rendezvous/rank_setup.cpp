#include "engine/distributed/rendezvous/rank_setup.h"

#include "base/digest.h"
#include "base/format.h"
#include "memory/planner/admission.h"
#include "memory/planner/parallel_wording.h"
#include "runs/event_json.h"
#include "runs/resume.h"

namespace headroom {
namespace {

Role roleFromJson(const Json& json) {
    Role role{json[0], json[1], json[2], {}, json[4]};
    for (const Json& replicaShare : json[3]) {
        role.replicaShares.push_back({replicaShare[0], replicaShare[1]});
    }
    return role;
}

} // namespace

Message introduce(const Job& job, ProcessGroup& processGroup) {
    const RankPlace& place = processGroup.place();
    const Experiment& whole = job.experiment;
    const std::string name =
        deviceOfRank(whole.device, place, whole.device.use.front() == "auto" ? installedGpus().size() : 0);
    DeviceChoice device = engine::chooseDevice(onOneDevice(whole, name, place.rank, place.ranks), job.model.spec);
    device.host = hostName();
    processGroup.watch().setDevice(device.device);
    Digest shapes;
    for (const TensorSpec& tensor : job.model.tensors.all()) {
        shapes = shapes.with(fmt::format("{}{}", tensor.name, fmt::join(tensor.shape, ",")));
    }
    // A launcher may have bound each rank to cores of its own.
    const std::int64_t cores = place.isSelfLaunched() ? device.threads : std::thread::hardware_concurrency();
    Json request = requestOf(whole);
    request["device.parallel"] = nameOf(whole.device.parallel);
    return {{{"version", HEADROOM_VERSION " with LibTorch " + engine::torchVersion()},
             {"request", request},
             {"data", job.dataFingerprint()},
             {"model", shapes.text()},
             {"device", toJson(device)},
             {"card", hostName() + " " + (device.isCpu() ? "" : busIdOf(gpuIndexOf(device.device)))},
             {"cores", cores}}};
}

Message connectDevice(const Job& job, ProcessGroup& processGroup, const Json& command) {
    processGroup.useDevice(command["devices"][processGroup.place().rank], command["cards_differ"]);
    return introduce(job, processGroup);
}

Json fitsToJson(const HeadFits& fits) {
    Json json = Json::array();
    for (const auto& [place, fit] : fits) {
        json.push_back({place, fit.slopes, fit.intercepts, fit.outputMeans, fit.outputSpread, fit.inputSize});
    }
    return json;
}

HeadFits fitsFromJson(const Json& json) {
    HeadFits fits;
    for (const Json& own : json) {
        fits[own[0]] = {own[1], own[2], own[3], own[4], own[5]};
    }
    return fits;
}

Json roleToJson(const Role& role) {
    Json replicaShares = Json::array();
    for (const ReplicaShare& replicaShare : role.replicaShares) {
        replicaShares.push_back({replicaShare.speed, replicaShare.mostSamples});
    }
    return {role.rank, role.ranks, role.stageEnds, replicaShares, role.sharded};
}

RunPlan takeRole(Job& job, const Json& command) {
    job.model.role = roleFromJson(command["role"]);
    return planRank(workloadOf(job), fromJson<DeviceChoice>(command["device"]));
}

} // namespace headroom
