#include "remote/connection.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "remote/errors.h"
#include "remote/wire.h"

#include <condition_variable>

namespace headroom {
namespace {

/// A server that works sends several signs a second.
constexpr double longestSilence = 30;

/// Every version answers --version, so it is asked first.
std::string serveScript() {
    return fmt::format(R"(p=$1; case $p in "~/"*) p=$HOME/${{p#??}};; "") p={}/{}/bin/headroom-cli; )"
                       R"([ -x "$p" ] || p=headroom-cli;; esac; "$p" --version </dev/null && exec "$p" serve)",
                       serverPrograms, HEADROOM_VERSION);
}

struct KeptConnections {
    std::mutex mutex;
    std::condition_variable returned;
    std::map<std::string, std::vector<std::unique_ptr<ServerConnection>>> idle;
    std::map<std::string, int> lent;
};

KeptConnections& keptConnections() {
    static KeptConnections kept;
    return kept;
}

} // namespace

ServerConnection::ServerConnection(const Server& server, const Monitor& monitor)
    : ssh_(server.host, serveScript(), server.program) {
    monitor.report({"Connecting to " + server.host});
    ssh_.awaitLogin(monitor);
    const std::string name = "Headroom ";
    const auto version = awaitLine(name, monitor);
    const auto greeting = version == name + HEADROOM_VERSION ? awaitLine("headroom-link ", monitor) : std::nullopt;
    if (greeting == linkGreeting()) {
        return;
    }
    const std::string fix =
        fmt::format(" `headroom-cli server {1} --install`, or Run > Choose a Server, installs this one there.{0}",
                    server.program.empty() ? " If it is there, name it each time with --remote-program."
                                           : " Name another program, or none.",
                    shellQuoted(server.host));
    if (version && version != name + HEADROOM_VERSION) {
        throw NeedsInstall(fmt::format("{}: has {}, and this is Headroom {}. Both must be the same version.",
                                       server.host, printable(*version), HEADROOM_VERSION),
                           fix);
    }
    constexpr int bySignal = 128;
    if (const int status = greeting ? 0 : ssh_.exitStatus();
        status > bySignal || (!greeting && version && status == 0)) {
        ssh_.failAsLost();
    }
    throw NeedsInstall(version ? fmt::format("{}: has another build of Headroom {}, which cannot talk to this one.",
                                             server.host, HEADROOM_VERSION)
                               : fmt::format("{}: has no Headroom that runs{}.", server.host, ssh_.complaint()),
                       fix);
}

std::optional<std::string> ServerConnection::awaitLine(std::string_view start, const Monitor& monitor) {
    const auto waiting = [&](double silence) {
        monitor.check();
        requireSign(silence);
    };
    std::optional<std::string> line = ssh_.stream().readLine(waiting);
    while (line && !line->starts_with(start)) {
        line = ssh_.stream().readLine(waiting);
    }
    return line;
}

void ServerConnection::requireSign(double silence) {
    // A program that ssh has started may hold the socket open after it.
    if (silence > longestSilence || (silence > 1 && ssh_.hasEnded())) {
        ssh_.failAsLost();
    }
}

ServerAnswer ServerConnection::exchange(const std::string& request, const Monitor& monitor) {
    isInStep_ = false;
    const ByteStream stream = ssh_.stream();
    bool isSent = false;
    std::optional<Stopwatch> sinceStop;
    // Work that is given up in good order leaves the connection fit for the next.
    const auto waiting = [&](double silence) {
        requireSign(silence);
        if (sinceStop && sinceStop->seconds() > 1) {
            throw Error(ErrorKind::Interrupted, stoppedOnRequest().message);
        }
        if (!sinceStop && monitor.stopRequested && monitor.stopRequested()) {
            sinceStop.emplace();
            if (isSent && !stream.send({}, [&](double) {
                    if (sinceStop->seconds() > 1) {
                        monitor.check();
                    }
                })) {
                ssh_.failAsLost();
            }
        }
    };
    isSent = stream.send(request, waiting);
    while (auto frame = isSent ? stream.receive(waiting) : std::nullopt) {
        auto answer = decoded<ServerAnswer>(std::move(*frame));
        const auto* progress = std::get_if<Progress>(&answer);
        if (progress == nullptr) {
            isInStep_ = true;
            return answer;
        }
        if (monitor.onProgress && !progress->activity.empty()) {
            monitor.onProgress(*progress);
        }
    }
    ssh_.exitStatus(); // By then it has said why.
    ssh_.failAsLost();
}

ConnectionLoan::ConnectionLoan(const Server& server, const Monitor& monitor)
    : key_(fmt::format("{}\n{}\n{}", server.host, server.program, environment("HEADROOM_SSH").value_or(""))) {
    monitor.check();
    KeptConnections& kept = keptConnections();
    std::unique_lock lock(kept.mutex);
    auto& idle = kept.idle[key_];
    // Most requests are short, so one that is lent is soon back.
    kept.returned.wait_for(lock, std::chrono::seconds(1), [&] { return !idle.empty() || kept.lent[key_] == 0; });
    std::erase_if(idle, [](const auto& connection) { return !connection->isUsable(); });
    ++kept.lent[key_];
    if (!idle.empty()) {
        connection_ = std::move(idle.back());
        idle.pop_back();
        return;
    }
    lock.unlock();
    try {
        monitor.check();
        connection_ = std::make_unique<ServerConnection>(server, monitor);
    } catch (...) {
        giveBack();
        throw;
    }
}

ConnectionLoan::~ConnectionLoan() {
    giveBack();
}

void ConnectionLoan::giveBack() {
    KeptConnections& kept = keptConnections();
    const std::scoped_lock lock(kept.mutex);
    --kept.lent[key_];
    if (connection_ && connection_->isUsable()) {
        kept.idle[key_].push_back(std::move(connection_));
    } else {
        kept.idle[key_].clear(); // What ended one has most likely ended the others.
    }
    kept.returned.notify_all();
}

void closeServerConnections() {
    KeptConnections& kept = keptConnections();
    const std::scoped_lock lock(kept.mutex);
    for (auto& [key, idle] : kept.idle) {
        idle.clear();
    }
}

} // namespace headroom
