#pragma once

#include "audio/audio.h"
#include "data/clips/sheet.h"

namespace headroom {

struct Clip {
    SharedText path;
    SharedText label;
    SharedText group;
    std::optional<Part> part; ///< Set when the source itself decides the split.
    Problem problem = Problem::None;
    bool isRelabelled = false; ///< data.relabel has replaced the label that its source gives it.
    std::uint32_t row = 0;
    std::uint32_t sound = 0;  ///< Its index in the dataset's AudioMetadata, shared by clips of the same audio.
    std::uint32_t repeat = 0; ///< How many earlier rows list the same audio.
    AudioInfo audio;          ///< Zero until the clip is scanned.
    AudioChecksums checksums;
    SharedText cause;                       ///< Of the problem, with its fix.
    std::shared_ptr<const Segment> segment; ///< Null for a whole file.
    std::shared_ptr<const Sheet> sheet;

    [[nodiscard]] bool usable() const { return problem == Problem::None; }
    [[nodiscard]] AudioSource source() const {
        return {path, segment ? *segment : Segment(), checksums, sheet && sheet->firstFormat};
    }
    /// Empty unless the data has several.
    [[nodiscard]] std::string_view corpus() const { return sheet ? sheet->cell(row, sheet->roles.corpus) : ""; }
    /// The path, with the segment if there is one.
    [[nodiscard]] std::string name() const { return segment ? path.str() + segment->suffix() : path.str(); }
    /// The same without the folders. For a row with no audio, its id or its origin.
    [[nodiscard]] std::string fileName() const;
    /// "clips.tsv:12" for a row of a table; otherwise empty.
    [[nodiscard]] std::string origin() const;
    /// The text behind the clip's origin and name.
    [[nodiscard]] std::string located(std::string_view text) const;
    [[nodiscard]] std::string problemMessage() const { return located(cause); }
};

/// Places in a list of clips.
using ClipIds = std::vector<std::size_t>;
using Buckets = std::map<std::string, ClipIds>;

/// Whether R, pandas or a spreadsheet writes this for a missing value.
bool isPlaceholder(std::string_view cell);
/// Whether, with several heads, a cell says that its clip lacks that target. "None" may well be a class.
inline bool meansNoTarget(std::string_view cell) {
    return cell.empty() || (isPlaceholder(cell) && cell != "None");
}

template <typename Test>
ClipIds clipsWhere(const std::vector<Clip>& clips, const Test& test) {
    ClipIds ids;
    for (std::size_t id = 0; id < clips.size(); ++id) {
        if (test(clips[id])) {
            ids.push_back(id);
        }
    }
    return ids;
}

ClipIds usableClips(const std::vector<Clip>& clips);
std::size_t countRelabelled(const std::vector<Clip>& clips, const ClipIds& ids);
Buckets bucketsBy(SharedText Clip::*field, const std::vector<Clip>& clips, const ClipIds& ids);
/// Empty unless the data has several.
Buckets bucketsByCorpus(const std::vector<Clip>& clips, const ClipIds& ids);

template <typename Map>
std::vector<typename Map::key_type> keysOf(const Map& map) {
    std::vector<typename Map::key_type> keys;
    keys.reserve(map.size());
    for (const auto& entry : map) {
        keys.push_back(entry.first);
    }
    return keys;
}

/// Refuses clips that have faults, naming them. `fix` ends the message.
void refuseBadClips(const std::vector<Clip>& clips, std::string_view fix);

/// Each clip's name, from the deepest folder that holds them all.
std::vector<std::string> shortNames(const std::vector<Clip>& clips);

} // namespace headroom
