#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace headroom {

/// The fewest insertions, deletions and substitutions.
template <typename Items>
std::size_t editDistance(const Items& from, const Items& to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const auto& item : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 0; i < to.size(); ++i) {
            const std::size_t least = std::min({row[i] + 1, row[i + 1] + 1, diagonal + (item == to[i] ? 0 : 1)});
            diagonal = row[i + 1];
            row[i + 1] = least;
        }
    }
    return row.back();
}

} // namespace headroom
