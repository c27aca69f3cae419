#pragma once

#include "base/units.h"
#include "remote/errors.h"
#include "remote/patience.h"
#include "remote/wire.h"

namespace headroom {

/// Asks a server, through a connection that the process keeps open between requests. One thread uses it at a time.
class ServerLink {
public:
    explicit ServerLink(Server server, LinkPatience patience = {})
        : server_(std::move(server)), patience_(std::move(patience)) {}

    /// Throws the server's own failure, with its name in front.
    template <typename Request>
    typename Request::Result ask(const Request& request, const Monitor& monitor) {
        typename Request::Result result{};
        persist([&] { result = askOnce(request, monitor); }, monitor);
        return result;
    }

    template <typename Request>
    typename Request::Result askOnce(Request request, const Monitor& monitor) {
        return decoded<typename Request::Result>(exchange(encoded(ServerRequest(std::move(request))), monitor));
    }

    /// Does the work anew whenever it loses the link, for as long as the patience lasts.
    void persist(const std::function<void()>& work, const Monitor& monitor);

    /// How much of a file to move in one request. It is less on a slow link, and on one that keeps breaking.
    [[nodiscard]] std::int64_t pieceBytes() const { return pieceBytes_; }
    [[nodiscard]] const Server& server() const { return server_; }

private:
    std::string exchange(const std::string& request, const Monitor& monitor);
    void tell(const std::string& trouble, const Monitor& monitor) const;

    Server server_;
    LinkPatience patience_;
    bool hasBeenUp_ = false;
    int failures_ = 0; ///< In a row.
    Stopwatch sinceLost_;
    std::int64_t pieceBytes_ = 256 * kibibyte;
};

} // namespace headroom
