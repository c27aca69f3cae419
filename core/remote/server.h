#pragma once

#include "base/files.h"
#include "base/json.h"

#include <optional>
#include <vector>

namespace headroom {

/// Which machine an experiment's data paths are of.
enum class DataPlace {
    Auto,  ///< This one's where they exist here, and otherwise the server's. What both have alike is not copied.
    Copy,  ///< The same, but it is always copied.
    There, ///< The server's.
};
/// In the order of DataPlace.
std::vector<std::string> dataPlaceNames();
DataPlace dataPlaceNamed(const std::string& name);

/// A machine that ssh reaches, and how to train on it.
struct Server {
    std::string host;
    std::string program; ///< Its headroom-cli. Empty: the one that Headroom installed there, or else one on its PATH.
    std::string folder;  ///< For runs and copies of data. Empty: in the user's home there.
    DataPlace data = DataPlace::Auto;
    bool usesSlurm = false;
    std::vector<std::string> sbatchOptions;
    bool operator==(const Server&) const = default;
};

Json toJson(const Server& server);
Server serverFromJson(const Json& json);

/// As the options of `train`, each after a space.
std::string commandOptionsOf(const Server& server);

/// Refuses what ssh would take for an option, or hand to the shell of a ProxyCommand.
void requireHostName(const std::string& host);

/// ~/.local/share/headroom, on either machine.
fs::path ownDataFolder();

/// Notes that the user has chosen this host and program. A mirror may come from anyone, so it reaches no others.
void trustServer(const Server& server);
bool isTrusted(const Server& server);
/// The same, with all its options.
bool isOwnChoice(const Server& server);

/// The hosts that an SSH configuration and the files that it includes name, without patterns.
std::vector<std::string> sshHostsIn(const fs::path& configuration);
/// Those of the user's own.
std::vector<std::string> sshHosts();

/// From here on ssh may ask for a password on this process's terminal. Otherwise it can only use SSH_ASKPASS.
void letSshUseTerminal();
/// Ends the connections that are kept between requests.
void closeServerConnections();

} // namespace headroom
