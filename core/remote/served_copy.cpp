#include "remote/served_copy.h"

#include "base/format.h"
#include "data/import/sources.h"
#include "remote/needed_files.h"
#include "remote/served_job.h"
#include "remote/server_data.h"
#include "remote/staging.h"

#include <fnmatch.h>

namespace headroom {

CopyStatus statusOfCopy(const CopyQuery& query, const Monitor& monitor) {
    CopyStatus status;
    status.isShared = query.mayShare && std::ranges::all_of(query.files, [&](const FileVersion& file) {
                          monitor.check();
                          return holdsVersion("/", file);
                      });
    if (status.isShared) {
        return status;
    }
    const Inbox inbox(query.root);
    std::set<std::string_view> offered;
    for (const FileVersion& file : query.files) {
        monitor.report({"Looking for earlier copies", std::ssize(status.held), std::ssize(query.files)});
        status.held.push_back(holdsVersion(query.root, file) ? CopyStatus::whole : inbox.heldBytes(file));
        offered.insert(file.name);
    }
    for (const std::string& source : query.sources) {
        for (const fs::path& file : filesOfSource(query.root + source, monitor)) {
            if (std::string name = file.native().substr(query.root.size() + 1); !offered.contains(name)) {
                status.others.push_back(std::move(name));
            }
        }
    }
    return status;
}

bool ServedCopy::RunInputs::has(const std::string& file) const {
    return files.contains(file) || std::ranges::any_of(sources, [&](const std::string& source) {
               return file.starts_with((fs::path(source) / "").native()) ||
                      ::fnmatch(source.c_str(), file.c_str(), FNM_PATHNAME | FNM_LEADING_DIR) == 0;
           });
}

const ServedCopy::RunInputs& ServedCopy::inputsOf(const fs::path& run, const Experiment& experiment,
                                                  const Monitor& monitor) {
    if (const auto known = inputs_.find(run); known != inputs_.end()) {
        return known->second;
    }
    const DataSettings data = listingHere(experiment.data);
    RunInputs inputs{.sources = namedSources(data)};
    try {
        if (!inputs.sources.empty()) {
            inputs.files = filesOfData(listClips(data, monitor), inputs.sources, monitor);
        }
        if (existsHere(experiment.model.source)) {
            inputs.sources.push_back(experiment.model.source);
            inputs.files.merge(filesOfModel(experiment.model, monitor));
        }
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::BadInput) { // Such a run will be refused itself, once it leaves the queue.
            throw;
        }
    }
    return inputs_[run] = std::move(inputs);
}

void ServedCopy::requireUnread(const fs::path& root, const std::vector<std::string>& files, const Monitor& monitor) {
    for (auto& [run, experiment] : liveRunsIn(root.parent_path().parent_path() / "runs")) {
        if (std::ranges::none_of(pathsOf(experiment),
                                 [&](const std::string* path) { return path->starts_with(root.native()); })) {
            continue;
        }
        const RunInputs& inputs = inputsOf(run, experiment, monitor);
        if (const auto read = std::ranges::find_if(files, [&](const std::string& file) { return inputs.has(file); });
            read != files.end()) {
            refuse("{} {}, and the run {} may be reading the copy. Wait for that run or stop it, or give this one "
                   "another folder on the server (--remote-folder).",
                   read->substr(root.native().size()),
                   fs::exists(*read) ? "has changed since it was copied" : "is new since its folder was copied",
                   run.filename());
        }
    }
}

void ServedCopy::take(const CopyOrder& order, const Monitor& monitor) {
    std::vector<std::string> changed;
    for (const std::string& name : order.removed) {
        if (versionOf(order.root, name)) {
            changed.push_back(pathWithin(order.root, name));
        }
    }
    for (const FilePiece& piece : order.pieces) {
        if (!holdsVersion(order.root, piece.file)) {
            changed.push_back(pathWithin(order.root, piece.file.name));
        }
    }
    if (changed.empty()) {
        return;
    }
    requireUnread(order.root, changed, monitor);
    makePrivateFolder(fs::path(order.root).parent_path());
    for (const std::string& name : order.removed) {
        std::error_code ignored;
        fs::remove(pathWithin(order.root, name), ignored);
    }
    const Inbox inbox(order.root);
    for (const FilePiece& piece : order.pieces) {
        if (!holdsVersion(order.root, piece.file)) {
            inbox.store(piece);
        }
    }
}

} // namespace headroom
