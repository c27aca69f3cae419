#pragma once

#include "remote/messages.h"
#include "remote/ssh_process.h"

namespace headroom {

/// One `headroom-cli serve` at the other end of an ssh. It has one request at a time.
class ServerConnection {
public:
    /// Logs in, and refuses a Headroom that is not this one.
    ServerConnection(const Server& server, const Monitor& monitor);

    /// Returns the result or the failure. After anything that it throws, the connection is of no use.
    ServerAnswer exchange(const std::string& request, const Monitor& monitor);
    [[nodiscard]] bool isUsable() { return isInStep_ && !ssh_.hasEnded(); }

private:
    /// The first that starts so.
    std::optional<std::string> awaitLine(std::string_view start, const Monitor& monitor);
    void requireSign(double silence);

    SshProcess ssh_;
    bool isInStep_ = true;
};

/// A connection from those that the process keeps, or else a new one. Logging in is slow, and may ask for a password.
class ConnectionLoan {
public:
    ConnectionLoan(const Server& server, const Monitor& monitor);
    ~ConnectionLoan();
    ConnectionLoan(const ConnectionLoan&) = delete;
    ConnectionLoan& operator=(const ConnectionLoan&) = delete;

    ServerConnection* operator->() const { return connection_.get(); }

private:
    void giveBack();

    std::string key_;
    std::unique_ptr<ServerConnection> connection_;
};

} // namespace headroom
