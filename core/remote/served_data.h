#pragma once

// The server's side of its data.

#include "data/dataset.h"
#include "remote/messages.h"

namespace headroom {

/// From a Dataset to a ListedData, or back.
template <typename To, typename From>
To withColumnsOf(const From& data) {
    return {.columns = data.columns,
            .labelColumn = data.labelColumn,
            .groupColumn = data.groupColumn,
            .corpusColumn = data.corpusColumn,
            .whyUnlabelled = data.whyUnlabelled,
            .base = data.base};
}

/// It keeps the list that it made last, since the audio is asked about next.
class ServedData {
public:
    ListedData list(const DataSettings& settings, const Monitor& monitor);
    std::vector<AudioMetadata::Entry> scan(const AudioStatsQuery& query, const Monitor& monitor);

private:
    DataSettings settings_;
    Dataset dataset_;
};

std::string digestOfNames(const Dataset& dataset);
/// A name in Headroom's cache that no file has.
fs::path newExcerptPath();
std::string excerptBytes(const AudioSource& source, const Monitor& monitor);

} // namespace headroom
