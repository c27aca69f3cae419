#include "remote/server_data.h"

#include "base/format.h"
#include "data/import/importers.h"
#include "remote/served_data.h"
#include "remote/server_link.h"

namespace headroom {

bool existsHere(const std::string& source) {
    try {
        return source.starts_with('/') && !expandSource(source).empty();
    } catch (const Error&) {
        return false;
    }
}

std::optional<Server> holderOf(const DataSettings& settings, const std::optional<Server>& server) {
    const bool isThere =
        server && (server->data == DataPlace::There || std::ranges::none_of(settings.sources, existsHere));
    return isThere ? server : std::nullopt;
}

void requireDataHere(const std::optional<Server>& holder) {
    if (holder) {
        refuse(
            "The data is on {}, and this job runs only on this machine. Log in there and use headroom-cli, or open a "
            "copy of the data here.",
            holder->host);
    }
}

Dataset listClipsOn(const Server& server, const DataSettings& settings, const Monitor& monitor,
                    const std::function<void(const Sheet&)>& preview) {
    ListedData listed = ServerLink(server).ask(ClipsQuery{listingOf(settings)}, monitor);
    if (preview) {
        preview(listed.sheets.at(0));
    }
    if (listed.failure) {
        throw Error(listed.failure->kind, server.host + ": " + listed.failure->message);
    }
    auto dataset = withColumnsOf<Dataset>(listed);
    for (Sheet& sheet : listed.sheets) {
        dataset.sheets.push_back(std::make_shared<const Sheet>(std::move(sheet)));
    }
    dataset.clips.reserve(listed.clips.size());
    for (ListedClip& clip : listed.clips) {
        dataset.clips.push_back({.path = std::move(clip.path),
                                 .row = clip.row,
                                 .segment = clip.segment ? std::make_shared<const Segment>(*clip.segment) : nullptr,
                                 .sheet = dataset.sheets.at(clip.sheet)});
    }
    const auto scan = [server, listing = listingOf(settings), names = digestOfNames(dataset)](
                          const std::vector<std::uint32_t>& sounds, Depth depth, const Monitor& scanning) {
        return ServerLink(server, {usualPatience}).ask(AudioStatsQuery{listing, names, sounds, depth}, scanning);
    };
    dataset.metadata = std::make_shared<AudioMetadata>(dataset.clips, fs::path(), scan);
    curate(dataset, settings);
    return dataset;
}

Dataset listClipsAnywhere(const std::optional<Server>& server, const DataSettings& settings, const Monitor& monitor) {
    const auto holder = holderOf(settings, server);
    return holder ? listClipsOn(*holder, settings, monitor) : listClips(settings, monitor);
}

ClipAudio::ClipAudio(const std::optional<Server>& holder, const AudioSource& source, const Monitor& monitor)
    : source_(source), isCopy_(holder && !source.file.empty()) {
    if (isCopy_) {
        const std::string bytes = ServerLink(holder.value()).ask(ExcerptQuery{source}, monitor);
        source_ = newExcerptPath();
        writeAtomically(source_.file, bytes);
    }
}

ClipAudio::~ClipAudio() {
    if (std::error_code ignored; isCopy_) {
        fs::remove(source_.file, ignored);
    }
}

} // namespace headroom
