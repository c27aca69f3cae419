#include "remote/staging.h"

#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "remote/needed_files.h"
#include "remote/server_data.h"

namespace headroom {
namespace {

std::vector<std::string*> sourcesOf(DataSettings& data) {
    std::vector<std::string*> paths{&data.validation.source, &data.test.source};
    for (std::string& source : data.sources) {
        paths.push_back(&source);
    }
    return paths;
}

class Stager {
public:
    Stager(ServerLink& link, std::string root, const EventSink& sink, const Monitor& monitor)
        : link_(link), root_(std::move(root)), sink_(sink), monitor_(monitor) {}

    /// Each is true if the settings now name a copy.
    bool stageData(DataSettings& data) {
        DataSettings here = listingHere(data);
        if (here.sources.empty() || link_.server().data == DataPlace::There) {
            return false;
        }
        const std::vector<std::string> sources = namedSources(here);
        const Dataset dataset = listClips(here, monitor_);
        const std::set<std::string> files = filesOfData(dataset, sources, monitor_);
        if (!copy("the data", files, sources, link_.server().data != DataPlace::Copy)) {
            if (listsAlike(here, dataset)) {
                return false;
            }
            copy("the data", files, sources, false);
        }
        pointAtCopies(here);
        pointAtCopies(data);
        std::tie(data.root, data.oldRoot) = rootsThatServe(here, dataset);
        return true;
    }

    bool stageModel(ModelSettings& model) {
        if (std::error_code ignored;
            !model.source.starts_with('/') || !fs::exists(model.source, ignored) ||
            !copy("the model", filesOfModel(model, monitor_), {model.source}, link_.server().data != DataPlace::Copy)) {
            return false;
        }
        model.source = root_ + model.source;
        return true;
    }

private:
    /// A folder there that has all the files of this one may have more.
    bool listsAlike(const DataSettings& settings, const Dataset& original) {
        try {
            return link_.ask(CopiedClipsQuery{settings, ""}, monitor_) == digestOfClips(original, "", monitor_);
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::BadInput) {
                throw;
            }
            return false;
        }
    }

    void pointAtCopies(DataSettings& data) const {
        std::vector<std::string*> paths = sourcesOf(data);
        paths.push_back(&data.root);
        for (std::string* path : paths) {
            path->insert(0, existsHere(*path) ? root_ : "");
        }
    }

    /// The data.root and data.old_root under which the copy has the clips of the original. A table may hold whole
    /// paths.
    std::pair<std::string, std::string> rootsThatServe(DataSettings copied, const Dataset& original) {
        const std::string wanted = digestOfClips(original, "", monitor_);
        const std::vector<std::pair<std::string, std::string>> choices{
            {copied.root, copied.oldRoot}, {root_ + original.base, original.base}, {root_, "/"}};
        for (const auto& roots : choices) {
            std::tie(copied.root, copied.oldRoot) = roots;
            if (link_.ask(CopiedClipsQuery{copied, root_}, monitor_) == wanted) {
                return roots;
            }
        }
        refuse("{}: the copy of {} does not list the same clips as it does here. It may mix relative paths with whole "
               "ones, or need files beside it. Give its folder as data.source, or put the data on the server and give "
               "its path there.",
               link_.server().host, copied.sources.front().substr(root_.size()));
    }

    /// False if the server has the same files at the same paths.
    bool copy(const std::string& what, const std::set<std::string>& paths, const std::vector<std::string>& sources,
              bool mayShare) {
        CopyQuery query{root_, {}, sources, mayShare};
        std::vector<std::string> missing;
        for (const std::string& path : paths) {
            monitor_.report({"Listing " + what, std::ssize(query.files), std::ssize(paths)});
            const auto file = versionOf("/", path.substr(1));
            file ? query.files.push_back(*file) : missing.push_back(path.substr(1));
        }
        bool isShared = false;
        std::int64_t sent = 0;
        link_.persist(
            [&] {
                CopyStatus status = link_.askOnce(query, monitor_);
                isShared = status.isShared;
                if (!isShared) {
                    // What has been deleted here goes there too, or the run would still find it.
                    std::erase_if(status.others, [](const std::string& name) { return versionOf("/", name); });
                    status.others.insert(status.others.end(), missing.begin(), missing.end());
                    send(what, query.files, status, sent);
                }
            },
            monitor_);
        if (sent > 0) {
            sink_(Notice{fmt::format("Copied {} of {} to {}.", formatBytes(sent), what, link_.server().host)});
        }
        return !isShared;
    }

    void send(const std::string& what, const std::vector<FileVersion>& files, const CopyStatus& status,
              std::int64_t& sent) {
        Progress progress{fmt::format("Copying {} to {}", what, link_.server().host), 0, 0, true};
        for (std::size_t i = 0; i < files.size(); ++i) {
            progress.total += files[i].size;
            progress.done += status.held.at(i) == CopyStatus::whole ? files[i].size : status.held[i];
        }
        CopyOrder order{root_, {}, status.others};
        std::int64_t gathered = 0;
        const auto flush = [&] {
            monitor_.report(progress);
            link_.askOnce(std::exchange(order, {root_}), monitor_);
            progress.done += gathered;
            sent += std::exchange(gathered, 0);
        };
        for (std::size_t i = 0; i < files.size(); ++i) {
            const FileVersion& file = files[i];
            for (std::int64_t at = status.held[i]; at != CopyStatus::whole;) {
                const std::int64_t count = std::min(file.size - at, link_.pieceBytes() - gathered);
                order.pieces.push_back({file, at, readRange("/" + file.name, at, count)});
                if (std::ssize(order.pieces.back().bytes) != count || versionOf("/", file.name) != file) {
                    refuse("/{}: changed while it was being copied. Start again once it is at rest.", file.name);
                }
                at = at + count == file.size ? CopyStatus::whole : at + count;
                gathered += count;
                if (gathered >= link_.pieceBytes()) {
                    flush();
                }
            }
        }
        flush();
    }

    ServerLink& link_;
    std::string root_;
    const EventSink& sink_;
    const Monitor& monitor_;
};

} // namespace

StagedExperiment stageExperiment(ServerLink& link, const Experiment& experiment, const std::string& place,
                                 const EventSink& sink, const Monitor& monitor) {
    const std::string root = fs::path(place) / "copies" / hostName();
    Stager stager(link, root, sink, monitor);
    Experiment staged = experiment;
    const bool hasModel = stager.stageModel(staged.model);
    const bool hasData = stager.stageData(staged.data);
    return {staged, hasModel || hasData ? root : ""};
}

DataSettings listingHere(const DataSettings& data) {
    DataSettings here = listingOf(data);
    for (std::string* source : sourcesOf(here)) {
        *source = existsHere(*source) ? *source : "";
    }
    std::erase(here.sources, "");
    for (HoldOut* heldOut : {&here.validation, &here.test}) {
        if (here.sources.empty() && !heldOut->source.empty()) {
            here.sources.push_back(std::exchange(heldOut->source, {}));
        }
    }
    return here;
}

std::vector<std::string> namedSources(DataSettings data) {
    std::vector<std::string> sources;
    std::ranges::transform(sourcesOf(data), std::back_inserter(sources), [](std::string* path) { return *path; });
    std::erase(sources, "");
    return sources;
}

std::vector<std::string*> pathsOf(Experiment& experiment) {
    std::vector<std::string*> paths = sourcesOf(experiment.data);
    paths.insert(paths.end(), {&experiment.data.root, &experiment.model.source});
    return paths;
}

} // namespace headroom
