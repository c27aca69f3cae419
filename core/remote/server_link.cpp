#include "remote/server_link.h"

#include "base/format.h"
#include "remote/connection.h"

#include <cmath>
#include <thread>

namespace headroom {
namespace {

constexpr std::int64_t smallestPiece = 8 * kibibyte;
constexpr std::int64_t largestPiece = 8 * mebibyte;

} // namespace

std::string ServerLink::exchange(const std::string& request, const Monitor& monitor) {
    const ConnectionLoan connection(server_, monitor);
    hasBeenUp_ = true;
    const Stopwatch watch;
    ServerAnswer answer = connection->exchange(request, monitor);
    if (std::exchange(failures_, 0) > 0) {
        tell({}, monitor);
    }
    if (const auto* failure = std::get_if<Failure>(&answer)) {
        monitor.check();
        throw Error(failure->kind, fmt::format("{}: {}", server_.host, failure->message));
    }
    std::string result = std::get<std::string>(std::move(answer));
    if (2 * (std::ssize(request) + std::ssize(result)) > pieceBytes_) {
        pieceBytes_ = std::clamp(watch.seconds() < 1 ? 2 * pieceBytes_ : pieceBytes_ / 2, smallestPiece, largestPiece);
    }
    return result;
}

void ServerLink::tell(const std::string& trouble, const Monitor& monitor) const {
    if (patience_.onTrouble) {
        patience_.onTrouble(trouble);
    } else if (!trouble.empty()) {
        monitor.report({fmt::format("No link to {}. Trying again", server_.host)});
    }
}

void ServerLink::persist(const std::function<void()>& work, const Monitor& monitor) {
    for (bool isFirst = true;; isFirst = false) {
        try {
            work();
            return;
        } catch (const LinkLost& lost) {
            if (failures_++ == 0) {
                sinceLost_.restart();
            }
            // A connection that was kept may have died long ago, so a new one is always tried.
            if (!(hasBeenUp_ || patience_.fromStart) || (!isFirst && sinceLost_.seconds() >= patience_.seconds)) {
                throw;
            }
            pieceBytes_ = std::max(pieceBytes_ / 4, smallestPiece);
            tell(lost.what(), monitor);
        }
        const double pause = std::min(std::ldexp(0.1, std::min(failures_, 10) - 1), 15.0);
        for (const Stopwatch watch; watch.seconds() < pause;) {
            monitor.check();
            std::this_thread::sleep_for(std::chrono::milliseconds(20));
        }
    }
}

} // namespace headroom
