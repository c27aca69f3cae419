#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace headroom {

/// WavLM's bucket for each distance between `longest` frames, by the key's place minus the query's.
inline std::vector<std::int64_t> bucketsByDistance(std::int64_t count, std::int64_t farthestBucket,
                                                   std::int64_t longest) {
    // Half the buckets are for keys ahead. Near distances have one each, and the rest share them by their logarithm,
    // which is taken in fp32 as the models were trained.
    const std::int64_t oneWay = count / 2;
    const std::int64_t exact = oneWay / 2;
    const auto span = static_cast<float>(std::log(static_cast<double>(farthestBucket) / static_cast<double>(exact)));
    std::vector<std::int64_t> buckets;
    for (std::int64_t distance = 1 - longest; distance < longest; ++distance) {
        std::int64_t bucket = std::abs(distance);
        if (bucket >= exact) {
            const float share = std::log(static_cast<float>(bucket) / static_cast<float>(exact)) / span;
            bucket = std::min(
                static_cast<std::int64_t>(static_cast<float>(exact) + share * static_cast<float>(oneWay - exact)),
                oneWay - 1);
        }
        buckets.push_back(bucket + (distance > 0 ? oneWay : 0));
    }
    return buckets;
}

} // namespace headroom
