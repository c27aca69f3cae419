#pragma once

#include "base/process.h"
#include "remote/server.h"
#include "support/fixtures.h"

namespace headroom::test {

/// A name that a shell would act on. If one does, LoopbackServer::wasInjected() tells.
inline constexpr const char* oddName = "it's \"my\" $(touch pwned) `touch pwned`; x";

/// A real sshd on 127.0.0.1, with keys, a user and a home folder of its own. While it lives, this process and its
/// children know it as the host "lab", and have no other SSH configuration.
class LoopbackServer {
public:
    /// Why a test must be skipped. Null if it need not be.
    static const char* whyAbsent();

    LoopbackServer();
    ~LoopbackServer();
    LoopbackServer(const LoopbackServer&) = delete;
    LoopbackServer& operator=(const LoopbackServer&) = delete;

    /// With this build's headroom-cli.
    [[nodiscard]] static Server server() { return {"lab", programFolder() / "headroom-cli"}; }
    [[nodiscard]] fs::path home() const { return files_ / "home"; }
    /// A shell script that comes first on the server's PATH.
    fs::path addProgram(const std::string& name, const std::string& script) const;
    /// Like the cluster archive, of a program that passes on to this build's, unless it is of another version.
    fs::path writeArchive(const fs::path& file, const std::string& version = HEADROOM_VERSION) const;
    [[nodiscard]] bool wasInjected() const;

    /// Kills every connection without a word, and takes no more until restore().
    void cut();
    void restore();
    void changeHostKey();

private:
    void makeKey(const std::string& name) const;

    Scratch files_;
    int port_;
    std::string formerHome_;
    std::optional<ChildProcess> sshd_;
};

} // namespace headroom::test
