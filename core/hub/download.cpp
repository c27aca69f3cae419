#include "hub/download.h"

#include "base/files.h"
#include "base/format.h"
#include "base/text.h"
#include "base/units.h"

#include <algorithm>
#include <array>
#include <thread>

namespace headroom {

std::string withoutCredentials(std::string url) {
    const std::size_t scheme = url.find("://");
    const std::size_t start = scheme == std::string::npos ? 0 : scheme + 3;
    if (const std::size_t at = url.rfind('@'); at != std::string::npos && at >= start) {
        url.erase(start, at + 1 - start);
    }
    return url;
}

bool backOff(const HttpReply& reply, int tries, const Monitor& monitor) {
    constexpr int mostTries = 4;
    if (tries >= mostTries || std::ranges::count(std::array{408, 429, 500, 502, 503, 504}, reply.status) == 0) {
        return false;
    }
    const auto seconds = std::clamp<std::int64_t>(parseInteger(reply.header("retry-after")).value_or(tries), 0, 60);
    for (std::int64_t tenths = 0; tenths < 10 * seconds; ++tenths) {
        monitor.report({"Waiting for a busy server"});
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    return true;
}

void downloadWhole(const RemoteFile& download, const fs::path& partial, const Monitor& monitor) {
    const auto bytesHere = [&] { return fs::exists(partial) ? static_cast<std::int64_t>(fs::file_size(partial)) : 0; };
    constexpr int mostFruitlessTries = 3;
    int fruitless = 0;
    for (std::int64_t most = bytesHere(); download.bytes == 0 || bytesHere() < download.bytes;) {
        const HttpReply reply =
            httpDownload(download.request, partial, {"Downloading " + download.name, 0, download.bytes, true}, monitor);
        if (reply.failure.empty()) {
            break;
        }
        fruitless = bytesHere() > most ? 0 : fruitless + 1;
        most = std::max(most, bytesHere());
        if (!backOff(reply, fruitless, monitor) && fruitless >= mostFruitlessTries) {
            throw Error(ErrorKind::Internal,
                        fmt::format("The download of {} broke off at {} of {} ({}). Try again: it resumes from there.",
                                    download.name, formatBytes(bytesHere()), formatBytes(download.bytes),
                                    reply.failure));
        }
    }
    monitor.report({"Verifying " + download.name});
    if ((download.bytes > 0 && bytesHere() != download.bytes) ||
        (!download.sha256.empty() && sha256Of(partial) != download.sha256)) {
        discardDamaged(partial, download.name);
    }
}

void discardDamaged(const fs::path& partial, const std::string& name) {
    fs::remove(partial);
    throw Error(ErrorKind::Internal,
                fmt::format("{} arrived damaged, by its size or checksum, and was discarded. Try again.", name));
}

} // namespace headroom
