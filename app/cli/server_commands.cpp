#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "commands.h"
#include "on_server.h"
#include "remote/bring.h"
#include "remote/facts.h"
#include "remote/install.h"

namespace headroom {
namespace {

struct ServerCommand {
    static inline const CommandInfo info{"server",
                                         "List the hosts of your SSH configuration, or check, set up or browse one",
                                         {"", "gpu1", "gpu1 --install --fetch", "gpu1 --list /data/corpora"},
                                         SetOption::Ignored};
    ServerOptions options;
    bool install = false;
    std::string archive;
    bool fetch = false;
    std::optional<std::string> browsed;

    void addOptions(CLI::App& parser) {
        parser.add_option("HOST", options.server.host, "A name from ~/.ssh/config, or an address for ssh");
        options.addProgramOption(parser);
        parser.add_flag("--install", install, "Unpack this version's cluster archive in your home folder there")
            ->needs("HOST")
            ->excludes("--remote-program");
        parser.add_option("--archive", archive, "That archive. Default: the one in ~/Downloads or build/packages")
            ->type_name("FILE")
            ->needs("--install");
        parser.add_flag("--fetch", fetch, "Have the server download LibTorch if it needs to")->needs("HOST");
        parser.add_option("--list", browsed, "List this folder of the server")->type_name("PATH")->needs("HOST");
    }

    Report run(const Context& context) const {
        const std::optional<Server> server = options.chosen();
        if (!server) {
            const std::vector<std::string> hosts = sshHosts();
            return {{{"hosts", hosts}},
                    hosts.empty() ? "~/.ssh/config names no host. An address such as me@gpu1.example.org works too.\n"
                                  : fmt::format("{}\n", fmt::join(hosts, "\n"))};
        }
        if (install) {
            const fs::path file = archive.empty() ? requireClusterArchive() : fs::path(archive);
            context.sink(Notice{describeInstall(server->host, file)});
            installOnServer(server->host, file, context.monitor());
        }
        return browsed ? listFolder(browseServer(*server, *browsed, context.monitor())) : examine(*server, context);
    }

    Report examine(const Server& server, const Context& context) const {
        ServerFacts facts = examineServer(server, context.monitor());
        if (fetch && !facts.torchBuild.empty()) {
            context.sink(Notice{facts.torchDownload});
            context.sink(Notice{fetchTorchOn(server, facts.torchBuild, context.monitor())});
            facts = examineServer(server, context.monitor());
        }
        Report report{{{"host", server.host},
                       {"folder", facts.folder},
                       {"verdict", facts.verdict},
                       {"slurm", facts.hasSlurm},
                       {"needs_libtorch", !facts.torchBuild.empty()},
                       {"gpus", Json::array()}},
                      facts.text() + (facts.torchBuild.empty() ? "" : "To have it download LibTorch, add --fetch.\n")};
        for (const Gpu& gpu : facts.gpus) {
            report.json["gpus"].push_back({{"name", gpu.name}, {"total_bytes", gpu.totalBytes}});
        }
        return report;
    }

    static Report listFolder(const ServerFolder& folder) {
        Report report{{{"path", folder.path},
                       {"folders", folder.folders},
                       {"files", folder.files},
                       {"unlisted", folder.unlisted}}};
        for (const std::string& name : folder.folders) {
            report.text += printable(name) + "/\n";
        }
        for (const std::string& name : folder.files) {
            report.text += printable(name) + "\n";
        }
        report.text += folder.unlisted > 0 ? fmt::format("... and {} more\n", folder.unlisted) : "";
        return report;
    }
};

struct BringCommand {
    static inline const CommandInfo info{"bring",
                                         "Copy a run's weights from the server that trained it",
                                         {"runs/first", "runs/first --all"},
                                         SetOption::Ignored};
    std::string folder;
    bool all = false;

    void addOptions(CLI::App& parser) {
        parser.add_option("RUN", folder, "The --out of `train --host`")->required();
        parser.add_flag("--all", all,
                        "Bring every checkpoint with its optimizer state, and not only the best and the last");
    }

    Report run(const Context& context) const {
        const std::int64_t bytes =
            bringWeights(folder, all ? BroughtWeights::All : BroughtWeights::Model, context.monitor());
        return {{{"run", folder}, {"bytes", bytes}}, describeBrought(folder, bytes) + "\n"};
    }
};

} // namespace

void addServerCommands(CommandLine& commands) {
    commands.add<ServerCommand>();
    commands.add<BringCommand>();
}

} // namespace headroom
