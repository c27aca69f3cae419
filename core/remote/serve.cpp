#include "remote/serve.h"

#include "base/byte_stream.h"
#include "base/format.h"
#include "base/text.h"
#include "remote/needed_files.h"
#include "remote/served_copy.h"
#include "remote/served_data.h"
#include "remote/served_job.h"
#include "remote/slurm_job.h"
#include "remote/wire.h"
#include "runs/stored_model.h"
#include "setup/system_report.h"
#include "setup/torch_fetch.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <future>

namespace headroom {
namespace {

fs::path placeOf(const std::string& folder) {
    return folder.empty() ? ownDataFolder() : resolvePath(folder, resolvePath("~"));
}

ServerFacts factsHere(const std::string& folder) {
    const SystemReport system = examineSystem();
    const auto build = system.wantedBuild();
    return {placeOf(folder),
            system.facts(),
            system.torch ? system.verdict() : "Training needs LibTorch, which is not there yet.",
            build ? build->name : "",
            build ? describeFetch(*build) : "",
            system.gpu.gpus,
            system.gpu.hasSlurm};
}

ServerFolder folderHere(const std::string& given, const Monitor& monitor) {
    constexpr std::size_t mostFiles = 5000;
    const fs::path path = resolvePath(given.empty() ? "~" : given, resolvePath("~"));
    ServerFolder folder{fs::is_regular_file(path) ? path.parent_path() : path};
    for (const fs::directory_entry& entry : fs::directory_iterator(folder.path)) {
        monitor.check();
        if (std::error_code ignored; !entry.path().filename().native().starts_with('.')) {
            (entry.is_directory(ignored) ? folder.folders : folder.files).push_back(entry.path().filename());
        }
    }
    std::ranges::sort(folder.folders, naturalLess);
    std::ranges::sort(folder.files, naturalLess);
    folder.unlisted = std::ssize(folder.files);
    folder.files.resize(std::min(folder.files.size(), mostFiles));
    folder.unlisted -= std::ssize(folder.files);
    return folder;
}

RangesQuery::Result readRanges(const RangesQuery& query) {
    RangesQuery::Result all;
    for (const WantedRange& range : query.ranges) {
        std::string bytes = readRange(pathWithin(query.root, range.file.name), range.offset, range.count);
        const bool isSound = std::ssize(bytes) == range.count &&
                             (range.mayHaveGrown || versionOf(query.root, range.file.name) == range.file);
        all.push_back(isSound ? std::optional(std::move(bytes)) : std::nullopt);
    }
    return all;
}

struct Answerer {
    ServedData& data;
    ServedCopy& copy;
    const Monitor& monitor;

    auto operator()(const PlaceQuery& query) const { return placeOf(query.folder).string(); }
    auto operator()(const FactsQuery& query) const { return factsHere(query.folder); }
    auto operator()(const TorchOrder& order) const {
        return "Downloaded LibTorch " + fetchLibTorch(torchBuildNamed(order.build), monitor).title() + ".";
    }
    auto operator()(const DevicesQuery& query) const {
        return expectedDevices(query.usesSlurm ? inAllocation(query.experiment) : query.experiment);
    }
    auto operator()(const ModelQuery& query) const { return locateSource(query.model, ModelPart::Sizes, monitor); }
    auto operator()(const FolderQuery& query) const { return folderHere(query.path, monitor); }
    auto operator()(const ClipsQuery& query) const { return data.list(query.settings, monitor); }
    auto operator()(const AudioStatsQuery& query) const { return data.scan(query, monitor); }
    auto operator()(const ExcerptQuery& query) const { return excerptBytes(query.source, monitor); }
    auto operator()(const CopyQuery& query) const { return statusOfCopy(query, monitor); }
    auto operator()(const CopiedClipsQuery& query) const {
        return digestOfClips(listClips(query.settings, monitor), query.root, monitor);
    }
    auto operator()(const NewsQuery& query) const { return newsOf(query); }
    auto operator()(const RangesQuery& query) const { return readRanges(query); }
    void operator()(const CopyOrder& order) const { copy.take(order, monitor); }
    void operator()(const TrainOrder& order) const { startServedRun(order); }
    void operator()(const WatchOrder& order) const { startServedWatch(order); }
    void operator()(const DiscardOrder& order) const { discardServedJob(order.folder); }
};

ServerAnswer answerTo(std::string frame, const Answerer& answerer) {
    const auto answer = [&]<typename Request>(const Request& request) {
        typename Request::Result result{};
        if constexpr (std::is_void_v<decltype(answerer(request))>) {
            answerer(request);
        } else {
            result = answerer(request);
        }
        return encoded(result);
    };
    try {
        return std::visit(answer, decoded<ServerRequest>(std::move(frame)));
    } catch (...) {
        return currentFailure();
    }
}

/// Sends signs of life while another thread works. False once the link has gone.
bool serveRequest(const ByteStream& stream, std::string frame, ServedData& data, ServedCopy& copy) {
    std::atomic<bool> stop = false;
    std::mutex mutex;
    Progress latest;
    const Monitor monitor{[&](const Progress& progress) {
                              const std::scoped_lock lock(mutex);
                              latest = progress;
                          },
                          [&] { return stop.load(); }};
    auto answer = std::async(std::launch::async, answerTo, std::move(frame), Answerer{data, copy, monitor});
    bool isUp = true;
    while (answer.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
        if (isUp && stream.isReady()) {
            stop = true;
            isUp = stream.receive().has_value();
        }
        std::unique_lock lock(mutex);
        const ServerAnswer sign = latest;
        lock.unlock();
        isUp = isUp && stream.send(encoded(sign));
        stop = stop || !isUp;
    }
    return isUp && stream.send(encoded(answer.get()));
}

} // namespace

int serveLink() {
    static_cast<void>(std::signal(SIGTERM, SIG_DFL)); // It has nothing to save.
    // No library's printing gets into the link, and no program that is started keeps it open.
    const ByteStream stream(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3), ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
    ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
    ServedData data;
    ServedCopy copy;
    for (bool isUp = stream.write(linkGreeting() + "\n"); isUp;) {
        std::optional<std::string> frame = stream.receive();
        isUp = frame && (frame->empty() || serveRequest(stream, std::move(*frame), data, copy));
    }
    return 0;
}

} // namespace headroom
