#pragma once

#include "audio/audio.h"

#include <optional>

namespace headroom {

/// A clip as runs of the first format measured it, with libsndfile alone: by its header, or `decoded`. Nothing if they
/// could not use it. Their fingerprints and splits rest on these lengths.
std::optional<AudioInfo> infoByLibsndfile(const AudioSource& source, bool decoded);
/// Whether they listed such a file in a folder.
bool hadAudioExtension(std::string_view path);

} // namespace headroom
