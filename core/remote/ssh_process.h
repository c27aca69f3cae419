#pragma once

#include "base/byte_stream.h"
#include "base/monitor.h"
#include "base/process.h"

namespace headroom {

/// Where Headroom installs each version of itself on a server, for its shell.
constexpr const char* serverPrograms = "${XDG_DATA_HOME:-$HOME/.local/share}/headroom/programs";

/// The system's ssh, or HEADROOM_SSH, running a script on a host. It ends with this object.
class SshProcess {
public:
    /// The script is Headroom's own. `argument` is its $1, and the only text that a shell there sees of the user's.
    SshProcess(std::string host, const std::string& script, const std::string& argument);
    ~SshProcess();
    SshProcess(const SshProcess&) = delete;
    SshProcess& operator=(const SshProcess&) = delete;

    /// Waits until the script runs, and passes over what the login has printed. Throws why ssh could not log in.
    void awaitLogin(const Monitor& monitor);
    /// The script's input and output.
    [[nodiscard]] ByteStream stream() const { return {socket_, socket_}; }
    void endInput() const;
    /// Once its output has ended. That of ssh itself if it does not end.
    int exitStatus();
    [[nodiscard]] bool hasEnded() { return process_.value().status().has_value(); }
    /// The last lines that ssh or the script has complained in, after a space. Empty if there are none.
    [[nodiscard]] std::string complaint() const;
    [[noreturn]] void failAsLost() const;

    static constexpr int ownFailure = 255;

private:
    [[nodiscard]] std::string errorOutput() const;
    [[noreturn]] void failToLogIn();

    std::string host_;
    bool hasOwnGroup_;
    int socket_ = -1;
    int errors_ = -1;
    std::optional<ChildProcess> process_;
};

} // namespace headroom
