#pragma once

// What a server has: its devices, its LibTorch, its folders and its models.

#include "hardware/device_choice.h"
#include "models/model_files.h"
#include "remote/server.h"

namespace headroom {

struct ServerFacts {
    std::string folder;                                    ///< For runs and copies.
    std::vector<std::pair<std::string, std::string>> rows; ///< As in SystemReport.
    std::string verdict;
    std::string torchBuild;    ///< The one to fetch. Empty if it has one that suits.
    std::string torchDownload; ///< What that would download, and where to.
    std::vector<Gpu> gpus;
    bool hasSlurm = false;

    [[nodiscard]] std::string text() const;
};

ServerFacts examineServer(const Server& server, const Monitor& monitor);
/// Has the server download it. Returns a sentence on what it now has.
std::string fetchTorchOn(const Server& server, const std::string& build, const Monitor& monitor);

/// As expectedDevices() on the server, or here if there is none. A stated `gpu` stands in for those of either.
std::vector<DeviceChoice> expectedDevicesOn(const std::optional<Server>& server, const Experiment& experiment,
                                            const std::optional<Gpu>& gpu, const Monitor& monitor);
/// The description of a model for a forecast. It comes from the server if it is a path that this machine lacks.
ModelFiles locateSizesOn(const std::optional<Server>& server, const ModelSettings& model, const Monitor& monitor);

struct ServerFolder {
    std::string path;
    std::vector<std::string> folders;
    std::vector<std::string> files;
    std::int64_t unlisted = 0; ///< Of very many files.
};

/// A relative path starts at the home folder there. Of a file, it gives the folder around it.
ServerFolder browseServer(const Server& server, const std::string& path, const Monitor& monitor);

} // namespace headroom
