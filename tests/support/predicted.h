#pragma once

#include "worker/jobs.h"

namespace headroom::test {

/// All that a prediction gives.
struct Predicted : PredictionHeader {
    std::vector<PredictionRow> rows;
    std::vector<Prediction> clips; ///< The first head's, for each row.

    void add(const PredictionPart& part) {
        if (const auto* row = std::get_if<PredictionRow>(&part)) {
            rows.push_back(*row);
            clips.push_back(row->heads.front());
        } else {
            static_cast<PredictionHeader&>(*this) = std::get<PredictionHeader>(part);
        }
    }
};

inline Predicted predictClips(const Experiment& settings, const std::vector<std::string>& audio,
                              const Monitor& monitor = {}, const TimelineOptions& timeline = {}) {
    Predicted all;
    const PredictionSink keep = [&](const PredictionPart& part) { all.add(part); };
    std::ranges::copy(headroom::predictClips({settings, audio, timeline}, keep, monitor),
                      std::back_inserter(all.notices));
    return all;
}

} // namespace headroom::test
