#include "models/span_mask.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace headroom {

std::vector<std::uint8_t> drawSpanMask(const MaskSpec& spec, std::int64_t length, RandomKey key) {
    std::vector<std::uint8_t> mask(static_cast<std::size_t>(length));
    if (spec.probability == 0 || length < spec.span) {
        return mask;
    }
    // Adding a uniform draw before truncating rounds so that the mean count is right.
    const double expected = spec.probability * static_cast<double>(length) / static_cast<double>(spec.span);
    const auto drawn = static_cast<std::int64_t>(expected + key.with("count").uniform());
    std::vector<std::int64_t> starts(static_cast<std::size_t>(length - spec.span + 1));
    std::iota(starts.begin(), starts.end(), 0);
    key.with("starts").shuffle(starts);
    starts.resize(static_cast<std::size_t>(std::min(std::max(drawn, spec.leastSpans), length / spec.span)));
    for (const std::int64_t start : starts) {
        std::fill_n(mask.begin() + start, spec.span, 1);
    }
    return mask;
}

std::int64_t expectedMasked(const MaskSpec& spec, std::int64_t length) {
    if (spec.probability == 0 || length < spec.span) {
        return 0;
    }
    const auto places = static_cast<double>(length);
    const auto span = static_cast<double>(spec.span);
    const double spans =
        std::min(std::max(spec.probability * places / span, static_cast<double>(spec.leastSpans)), places / span);
    return std::llround(places * (1 - std::pow(1 - spans / (places - span + 1), span)));
}

} // namespace headroom
