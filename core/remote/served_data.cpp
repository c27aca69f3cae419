#include "remote/served_data.h"

#include "base/digest.h"
#include "base/format.h"
#include "base/system.h"
#include "base/units.h"
#include "data/import/sources.h"

#include <random>

namespace headroom {

ListedData ServedData::list(const DataSettings& settings, const Monitor& monitor) {
    dataset_ = {};
    settings_ = settings;
    std::vector<Sheet> sheets = readSheets(settings, monitor);
    try {
        dataset_ = listClips(sheets, settings, monitor);
    } catch (const Error&) {
        monitor.check();
        if (sheets.empty()) {
            throw;
        }
        sheets.resize(1);
        return {.sheets = std::move(sheets), .failure = currentFailure()};
    }
    auto listed = withColumnsOf<ListedData>(dataset_);
    std::map<const Sheet*, std::uint32_t> places;
    for (const auto& sheet : dataset_.sheets) {
        places[sheet.get()] = static_cast<std::uint32_t>(listed.sheets.size());
        listed.sheets.push_back(*sheet);
    }
    for (const Clip& clip : dataset_.clips) {
        listed.clips.push_back({clip.path, clip.segment ? std::optional(*clip.segment) : std::nullopt,
                                places.at(clip.sheet.get()), clip.row});
    }
    return listed;
}

std::vector<AudioMetadata::Entry> ServedData::scan(const AudioStatsQuery& query, const Monitor& monitor) {
    if (settings_ != query.settings || digestOfNames(dataset_) != query.clipNames) {
        dataset_ = listClips(query.settings, monitor);
        settings_ = query.settings;
        if (digestOfNames(dataset_) != query.clipNames) {
            refuse("The data has changed since it was listed. Open it again.");
        }
    }
    std::vector<const Clip*> bySound(dataset_.clips.size());
    for (const Clip& clip : dataset_.clips) {
        bySound[clip.sound] = &clip;
    }
    std::vector<Clip> wanted;
    wanted.reserve(query.sounds.size());
    for (const std::uint32_t sound : query.sounds) {
        wanted.emplace_back(*bySound.at(sound)).problem = Problem::None; // The other end knows what is left out.
    }
    dataset_.metadata->scan(wanted, query.depth, monitor);
    std::vector<AudioMetadata::Entry> entries(wanted.size());
    std::ranges::transform(wanted, entries.begin(), [&](const Clip& clip) { return dataset_.metadata->of(clip); });
    return entries;
}

std::string digestOfNames(const Dataset& dataset) {
    Digest digest;
    for (const Clip& clip : dataset.clips) {
        digest = digest.with(clip.name());
    }
    return digest.text();
}

fs::path newExcerptPath() {
    const fs::path folder = ownCacheFolder() / "servers";
    fs::create_directories(folder);
    std::random_device random;
    return folder / fmt::format("clip-{:08x}{:08x}.wav", random(), random());
}

std::string excerptBytes(const AudioSource& source, const Monitor& monitor) {
    constexpr std::int64_t mostBytes = 256 * mebibyte;
    if (const AudioInfo info = readAudioHeader(source); 2 * info.frames > mostBytes) {
        refuse("{}: lasts {}, which is too long to send for listening. Copy the file with scp.", source.name(),
               formatDuration(info.seconds()));
    }
    const fs::path file = newExcerptPath();
    saveExcerpt(source, file, monitor);
    std::string bytes = readRange(file, 0, static_cast<std::int64_t>(fs::file_size(file)));
    fs::remove(file);
    return bytes;
}

} // namespace headroom
