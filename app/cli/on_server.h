#pragma once

// What the commands that take --host share.

#include "command_line.h"
#include "remote/server.h"
#include "scripts/script_report.h"

namespace headroom {

class ServerOptions {
public:
    /// --host and --remote-program.
    void addTo(CLI::App& parser, const char* help);
    void addProgramOption(CLI::App& parser);
    void addFolderOption(CLI::App& parser);
    void addDataOption(CLI::App& parser);
    void addSlurmOptions(CLI::App& parser);

    /// Nothing without a host.
    [[nodiscard]] std::optional<Server> chosen() const;

    Server server;

private:
    std::string data_;
};

/// How much of a run comes back when it ends.
struct BringOption {
    void addTo(CLI::App& parser);

    std::string weights = "model";
};

/// Shows a run that was just started or resumed on a server, until it ends. Ctrl+C stops it, and nothing else does.
Report attendServerRun(const fs::path& folder, bool withPast, const BringOption& bring, const Context& context);
/// Shows a script on a server until it ends, with its output. `wishes` go to it.
ScriptReport attendServerScript(const fs::path& folder, const RunControl& wishes, const Context& context);

} // namespace headroom
