#include "audio/sound_file.h"

#include <algorithm>

namespace headroom {

SoundFile::SoundFile(const AudioFile& file, bool byName) : file_(file) {
    static SF_VIRTUAL_IO range{
        .get_filelen = [](void* own) -> sf_count_t { return static_cast<SoundFile*>(own)->file_.size(); },
        .seek = [](sf_count_t by, int from, void* own) -> sf_count_t {
            SoundFile& sound = *static_cast<SoundFile*>(own);
            const std::int64_t base = from == SEEK_SET ? 0 : (from == SEEK_CUR ? sound.at_ : sound.file_.size());
            return sound.at_ = base + std::clamp<std::int64_t>(by, -base, sound.file_.size() - base);
        },
        .read = [](void* into, sf_count_t count, void* own) -> sf_count_t {
            SoundFile& sound = *static_cast<SoundFile*>(own);
            const std::int64_t got = sound.file_.read(sound.at_, into, count);
            sound.at_ += got;
            return got;
        },
        .tell = [](void* own) -> sf_count_t { return static_cast<SoundFile*>(own)->at_; }};
    handle_.reset(byName ? sf_open(file.path().c_str(), SFM_READ, &header_)
                         : sf_open_virtual(&range, SFM_READ, &header_, this));
}

} // namespace headroom
