#pragma once

#include "audio/audio_file.h"

#include <sndfile.h>

#include <memory>

namespace headroom {

/// libsndfile's handle on a recording.
class SoundFile {
public:
    /// libsndfile knows a few formats only `byName`, which needs a whole file.
    SoundFile(const AudioFile& file, bool byName);
    SoundFile(const SoundFile&) = delete;
    SoundFile& operator=(const SoundFile&) = delete;

    /// Null if libsndfile cannot read it.
    [[nodiscard]] SNDFILE* handle() const { return handle_.get(); }
    [[nodiscard]] const SF_INFO& header() const { return header_; }

private:
    const AudioFile& file_;
    std::int64_t at_ = 0;
    SF_INFO header_{};
    std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> handle_{nullptr, sf_close};
};

} // namespace headroom
