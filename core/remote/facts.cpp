#include "remote/facts.h"

#include "base/format.h"
#include "remote/server_link.h"
#include "runs/stored_model.h"

namespace headroom {

std::string ServerFacts::text() const {
    std::string lines;
    for (const auto& [name, value] : rows) {
        lines += fmt::format("{:<10}{}\n", name, value);
    }
    return fmt::format("{}{:<10}{}\n\n{}\n", lines, "Folder", folder, verdict);
}

ServerFacts examineServer(const Server& server, const Monitor& monitor) {
    ServerFacts facts = ServerLink(server).ask(FactsQuery{server.folder}, monitor);
    trustServer(server);
    return facts;
}

std::string fetchTorchOn(const Server& server, const std::string& build, const Monitor& monitor) {
    return ServerLink(server, {usualPatience}).ask(TorchOrder{build}, monitor);
}

std::vector<DeviceChoice> expectedDevicesOn(const std::optional<Server>& server, const Experiment& experiment,
                                            const std::optional<Gpu>& gpu, const Monitor& monitor) {
    if (!server || gpu) {
        return expectedDevices(experiment, gpu);
    }
    DevicesQuery query{experiment, server->usesSlurm};
    query.experiment.data = DataSettings(); // Its fixes may be long.
    return ServerLink(*server).ask(query, monitor);
}

ModelFiles locateSizesOn(const std::optional<Server>& server, const ModelSettings& model, const Monitor& monitor) {
    std::error_code ignored;
    return server && model.source.starts_with('/') && !fs::exists(model.source, ignored)
               ? ServerLink(*server).ask(ModelQuery{model}, monitor)
               : locateSource(model, ModelPart::Sizes, monitor);
}

ServerFolder browseServer(const Server& server, const std::string& path, const Monitor& monitor) {
    return ServerLink(server).ask(FolderQuery{path}, monitor);
}

} // namespace headroom
