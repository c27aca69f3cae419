#pragma once

// Speakers of different corpora that have the same id.

#include "data/dataset.h"

namespace headroom {

/// The value of data.group_within with which equal ids are always one person.
inline constexpr std::string_view noGroupScope = "none";

/// A step of curate(): puts its corpus before each group whose id is in several, as in "emodb/03". `scope` is
/// data.group_within. Without one, ids are parted only where they are likely to be of different people.
void partSharedGroups(Dataset& dataset, const std::string& scope);

/// "03" of "emodb/03", and of "03".
std::string_view bareIdOf(std::string_view group);
/// Whether a name is the group's, with or without its corpus.
bool goesBy(std::string_view group, std::string_view name);

/// A speaker of some dataset, with the path of one of their clips.
struct SpeakerSample {
    std::string group;
    std::string file;
};
/// For speakers of different datasets. False only if their ids or their corpora differ.
bool mayBeOnePerson(const SpeakerSample& one, const SpeakerSample& other);

} // namespace headroom
