#pragma once

// Data that lies on a server. The server lists it and reads its audio. All the rest happens here, as for any data.

#include "data/dataset.h"
#include "remote/server.h"

namespace headroom {

/// Whether a path, a glob or a range of shards names anything on this machine.
bool existsHere(const std::string& source);
/// The server, if the data is there. Otherwise it is on this machine.
std::optional<Server> holderOf(const DataSettings& settings, const std::optional<Server>& server);

/// For a job that runs only on this machine.
void requireDataHere(const std::optional<Server>& holder);

/// As listClips(), and the server then reads the dataset's audio. `preview` gets the first sheet, even if its columns
/// cannot be guessed.
Dataset listClipsOn(const Server& server, const DataSettings& settings, const Monitor& monitor,
                    const std::function<void(const Sheet&)>& preview = {});
/// Here or on the server, as holderOf() says.
Dataset listClipsAnywhere(const std::optional<Server>& server, const DataSettings& settings, const Monitor& monitor);

/// A clip's audio on this machine. That of a server's clip is a WAV file, which lasts as long as this object.
class ClipAudio {
public:
    ClipAudio(const std::optional<Server>& holder, const AudioSource& source, const Monitor& monitor);
    ~ClipAudio();
    ClipAudio(const ClipAudio&) = delete;
    ClipAudio& operator=(const ClipAudio&) = delete;

    [[nodiscard]] const AudioSource& source() const { return source_; }

private:
    AudioSource source_;
    bool isCopy_;
};

} // namespace headroom
